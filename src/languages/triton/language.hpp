// Turns a manifest's Triton kernels into Programs.
//
//   bind the manifest's values -> describe (workers) -> check names -> draft -> compile (workers)
//   -> verify -> assemble
#pragma once

#include "export/kernel/kernels.hpp"

namespace precast::frontend::triton {

void offer_kernels(KernelBuild& build);

// The names of a kernel's parameters, in order. Throws Error.
Strings parameter_names(const manifest::Reference& source, const Target& target,
                        const fs::path& project, worker::JobRunner& runner);

}  // namespace precast::frontend::triton

// Compiles every variant of the manifest, for each case and target, and fills in the results.
//
//   describe (workers) -> check names -> select a configuration <-> hints, compile (workers)
#pragma once

#include "export/kernel/kernels.hpp"

namespace precast::exporter {

void compile_variants(KernelBuild& build);

}  // namespace precast::exporter

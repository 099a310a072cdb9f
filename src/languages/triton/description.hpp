// Asks a worker for a kernel's parameters, and for what its decorators do at each call.
#pragma once

#include "languages/language.hpp"
#include "messages/triton.hpp"

namespace precast::languages::triton {

using messages::triton::Description;
using KernelParameter = messages::triton::Parameter;

worker::Job description_job(const manifest::VariantSpec& spec, const Target& target,
                            std::span<const Call> calls);

// Returns null if the kernel has no parameter of that name.
const KernelParameter* find_parameter(const Description& description, const std::string& name);

// Returns the names of the kernel's parameters, in order. Throws Error.
Strings parameter_names(const manifest::Reference& source, const Target& target,
                        const fs::path& project, worker::JobRunner& runner);

}  // namespace precast::languages::triton

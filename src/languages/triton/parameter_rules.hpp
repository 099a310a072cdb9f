#pragma once

#include "languages/triton/description.hpp"

namespace precast::languages::triton {

// Does to an argument what the JIT does for the parameter's annotation and `do_not_specialize`.
// Throws Error if the two cannot be reconciled.
void apply_parameter_rules(CallArgument& argument, const KernelParameter& parameter,
                           Diagnostics& warnings);

}  // namespace precast::languages::triton

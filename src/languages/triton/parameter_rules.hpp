#pragma once

#include "languages/triton/description.hpp"

namespace precast::frontend::triton {

// Does to an argument what the JIT does for the parameter's annotation and `do_not_specialize`.
// Throws Error if the two cannot be reconciled.
void apply_parameter_rules(CallArgument& actual, const KernelParameter& parameter,
                           Diagnostics& warnings);

}  // namespace precast::frontend::triton

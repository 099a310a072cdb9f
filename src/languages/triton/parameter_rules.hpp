#pragma once

#include "languages/triton/description.hpp"

namespace precast::languages::triton {

// Applies the parameter's annotation and `do_not_specialize` to the argument, as the JIT does.
// Throws Error if the argument does not suit the parameter.
void apply_parameter_rules(CallArgument& argument, const KernelParameter& parameter,
                           Diagnostics& warnings);

}  // namespace precast::languages::triton

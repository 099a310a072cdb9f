// The body of the function that runs a variant: first every check, then loading, then the steps.
#pragma once

#include <string>

#include "expr/print_code.hpp"
#include "program/program.hpp"

namespace precast::emit {

// How code inside an entry point names its parameters, device facts and temporaries.
expr::CodeNames code_names(const Program& program);
// A parameter's name in generated source, where it can clash with nothing.
std::string member_name(const Parameter& parameter);

// The kernel of the Nth launch is the parameter `kernelN`, so that variants which differ only in
// their kernels have equal bodies, and share one function.
std::string emit_variant_body(const Program& program, const Variant& variant);

}  // namespace precast::emit

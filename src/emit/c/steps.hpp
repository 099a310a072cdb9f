// The body of the function that runs a short variant: first every check, then loading, then the
// steps.
#pragma once

#include <string>

#include "emit/c/code.hpp"
#include "expr/print_code.hpp"

namespace precast::emit {

// How code inside an entry point names its parameters, device facts and temporaries.
expr::CodeNames code_names(const Program& program);
// A parameter's name in generated source, where it can clash with nothing.
std::string member_name(const Parameter& parameter);

// The type in which a kernel receives a value.
std::string storage_type(const ValueType& type);

// Defines `args`, an entry point's argument struct, from the C parameters of its members' names.
void write_arguments(const Program& program, const std::string& prefix, std::string_view stream,
                     CodeWriter& out);

void write_checks(const std::vector<Check>& checks, const expr::CodeNames& names, CodeWriter& out);
// Defines `placeN` for each temporary, and raises `workspace_bytes` to hold them all.
void write_layout(const std::vector<Temporary>& temporaries, const expr::CodeNames& names,
                  CodeWriter& out);

// The kernel of the Nth launch is the parameter `kernelN`, so that variants which differ only in
// their kernels have equal bodies, and share one function.
std::string emit_variant_body(const Program& program, const Variant& variant);

}  // namespace precast::emit

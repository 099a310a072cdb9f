// The code that only a function's entry point has: domain checks, workspace sizes and bound calls.
#pragma once

#include "emit/c/code.hpp"

namespace precast::emit {

// Returns 1003 for a negative dimension, and 1002 unless all the conditions hold.
void write_domain_checks(const Program& program, const Exprs& conditions, CodeWriter& out);

// If the function has very many parameters, keeps the compiler from optimising the C functions that
// take them all. It must come before their definitions.
void write_wide_declarations(const Library& library, const Program& program, CodeWriter& out);

// `_workspace`, `_workspace_max`, `_bind` and `_rebind`. `prefix` starts the entry's internal
// names.
void write_function_helpers(const Library& library, size_t index, const std::string& prefix,
                            CodeWriter& out);

}  // namespace precast::emit

// Derives a function's C parameters, and the calls that it accepts, from its manifest table alone.
#pragma once

#include "manifest/entry_points.hpp"

namespace precast::manifest {

// The upper bound of a dimension that `dims` does not list.
constexpr int64_t largest_default_dimension = INT32_MAX;

// Fills in the Program's parameters, domain and description. Throws Error.
void declare_function(EntryPoint& entry);

// Adds the function's constants to `scope`. A dimension that has only one value becomes a constant.
expr::Scope function_scope(const EntryPoint& entry, expr::Scope scope);

// Returns the conditions that a call must meet: `dims`, `requires`, and that no size is negative.
// Throws Error.
Exprs function_domain(const EntryPoint& entry, const expr::Scope& scope);

Exprs resolve_sizes(const std::vector<expr::Syntax>& sizes, const expr::Scope& scope);

}  // namespace precast::manifest

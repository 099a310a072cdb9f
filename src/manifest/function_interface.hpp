// A function's C parameters, and the calls that it accepts, from its table alone.
#pragma once

#include "manifest/entry_points.hpp"

namespace precast::manifest {

// What a dimension may be unless `dims` says otherwise.
constexpr int64_t largest_default_dimension = INT32_MAX;

// Fills in the Program's parameters, domain and description. Throws Error.
void declare_function(EntryPoint& entry);

// Adds the function's constants to `scope`, and puts in the dimensions that have one value.
expr::Scope function_scope(const EntryPoint& entry, expr::Scope scope);

// What `dims` and `requires` ask of a call, and that no size is negative. Throws Error.
Exprs function_domain(const EntryPoint& entry, const expr::Scope& scope);

Exprs resolve_sizes(const std::vector<expr::Syntax>& sizes, const expr::Scope& scope);

}  // namespace precast::manifest

// How a nest walks through memory. The answers are estimates, so they may affect only speed.
#pragma once

#include "compiler/loops/nest.hpp"

namespace precast::compiler {

// How far an index moves when one loop variable goes from 0 to 1.
int64_t step_along(const Index& index, size_t axis);

// Returns the axis of this role along which the index moves least, but does move.
std::optional<size_t> fastest_axis(const Nest& nest, const Index& index, Role role);

// Returns the load that reads the most different elements, or null if there is no load.
const Value* largest_load(const Nest& nest);

// Whether the index moves less along some axis of the first role than along any of the second.
bool moves_along(const Nest& nest, const Index& index, Role role, Role rather_than);

// Whether the index depends on the axis at all.
bool depends_on(const Index& index, size_t axis);

// Returns the form of template that suits a reduction's largest load.
std::string preferred_form(const Nest& nest);

}  // namespace precast::compiler

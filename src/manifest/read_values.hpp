// Reads the kinds of value that a manifest's keys take. Everything here throws Error.
#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

// Reads a finite number that is not negative.
double read_amount(const Node& node);
Reference read_reference(const Node& node);
Constant read_constant(const Node& node);
// Parses a string as an expression. A number or a boolean becomes a literal.
expr::Syntax read_expression(const Node& node);
// Accepts a list, or one string with commas.
std::vector<expr::Syntax> read_expressions(const Node& node);
Binding read_binding(const Node& node);
TypeTable read_types(const Node& table);
// With `is_for_c`, the values must fit an int64_t.
std::vector<Axis> read_axes(const Node& node, bool is_for_c = true);

}  // namespace precast::manifest

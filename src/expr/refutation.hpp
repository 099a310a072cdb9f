// Proves that conditions never hold together, by splitting into cases: on the parts of an `or`, the
// side that a `min` takes, and the values of a power of two or of anything else that has few.
//
// It splits subexpressions and not variables, so its time does not depend on the variables' ranges.
// It proves more than `can_hold`, and costs much more.
#pragma once

#include "expr/expr.hpp"

namespace precast::expr {

// True only if no values make all of the conditions true without a fault. It splits them in
// order, so the one that is likeliest to be impossible should come first.
bool is_refuted(const Exprs& conditions);

}  // namespace precast::expr

// Proves that conditions are never all true, by splitting into cases. It splits on the parts of an
// `or`, on the operand that a `min` selects, and on the values of a power of two or of any other
// subexpression that has few values.
//
// It splits subexpressions and not variables, so its time does not depend on the variables' ranges.
// It proves more than `can_hold`, and costs much more.
#pragma once

#include "expr/expr.hpp"

namespace precast::expr {

// Returns true only if no values make all of the conditions true without a fault. It splits the
// conditions in order, so put the one that is most likely to be impossible first.
bool is_refuted(const Exprs& conditions);

}  // namespace precast::expr

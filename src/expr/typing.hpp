// Python's typing rules, applied as Expr::make builds each node.
#pragma once

#include "expr/expr.hpp"

namespace precast::expr {

// Returns a simpler expression with the same meaning, if there is one. Otherwise converts
// `operands` to the types that the operation takes, and returns its result type. Throws TypeError.
std::variant<Expr, Type> type_operation(Op op, Exprs& operands);

}  // namespace precast::expr

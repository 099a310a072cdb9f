// Python's typing rules, applied as Expr::make builds each node.
#pragma once

#include "expr/expr.hpp"

namespace precast::expr {

// Returns a simpler expression of the same meaning, or else the operation's type, having converted
// `operands` to what it takes. Throws TypeError.
std::variant<Expr, Type> type_operation(Op op, Exprs& operands);

}  // namespace precast::expr

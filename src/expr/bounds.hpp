// Computes a lower and an upper bound for an expression. The bounds are expressions too.
#pragma once

#include <map>
#include <string>

#include "expr/expr.hpp"

namespace precast::expr {

struct Bounds {
  Expr low;
  Expr high;
};

// `loose` gives the bounds of some variables, and any other variable stays as it is. `conditions`
// are known to be true, and are used to find the signs of operands. Throws TypeError for an
// operation that has no useful bounds.
Bounds bounds_of(const Expr& e, const std::map<std::string, Bounds>& loose,
                 const Exprs& conditions);

}  // namespace precast::expr

// The least and the most that an expression can be, as expressions in what is known of its
// variables.
#pragma once

#include <map>
#include <string>

#include "expr/expr.hpp"

namespace precast::expr {

struct Bounds {
  Expr low;
  Expr high;
};

// A variable that is not in `loose` stands for itself. `conditions` hold, and tell signs. Throws
// TypeError for an operation that has no useful bounds.
Bounds bounds_of(const Expr& e, const std::map<std::string, Bounds>& loose,
                 const Exprs& conditions);

}  // namespace precast::expr

// Finds bounds that interval arithmetic misses, such as that `n - n // 2` is never negative. An
// expression is approximated by a linear function of its variables, with bounds on the error.
#pragma once

#include <functional>

#include "expr/intervals.hpp"

namespace precast::expr {

// Returns the range of `left - right`. `range_of` must give a range for any integer expression,
// including a variable.
Range range_of_difference(const Expr& left, const Expr& right,
                          const std::function<Range(const Expr&)>& range_of);

}  // namespace precast::expr

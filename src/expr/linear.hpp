// Bounds that see what intervals cannot: that `n - n // 2` is never negative, say. An expression is
// approximated by a linear function of its variables, and the least and most that it is off by.
#pragma once

#include <functional>

#include "expr/intervals.hpp"

namespace precast::expr {

// `range_of` gives plain bounds for any integer expression, variables included.
Range range_of_difference(const Expr& left, const Expr& right,
                          const std::function<Range(const Expr&)>& range_of);

}  // namespace precast::expr

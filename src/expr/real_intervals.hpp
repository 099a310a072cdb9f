// Interval arithmetic on floats that are computed from integers, such as `n / 1024`. Rounding keeps
// the order of results, so the extremes are exactly those at the corners of the operands' ranges.
#pragma once

#include <functional>
#include <optional>

#include "expr/intervals.hpp"

namespace precast::expr {

// The range of an operation with a float among its operands: `int` of it, or a comparison, for
// which 0 is false and 1 is true. `range_of` bounds any integer expression. Nothing if no bound is
// known.
std::optional<Range> range_through_floats(const Expr& e,
                                          const std::function<Range(const Expr&)>& range_of);

}  // namespace precast::expr

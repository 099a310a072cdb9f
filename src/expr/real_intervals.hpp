// Interval arithmetic on floats that are computed from integers, such as `n / 1024`. Rounding is
// monotonic, so the minimum and maximum are exactly at the corners of the operands' ranges.
#pragma once

#include <functional>
#include <optional>

#include "expr/intervals.hpp"

namespace precast::expr {

// Returns the range of an operation that has a float operand, or nothing if no bound is known. The
// operation is `int(...)`, or a comparison, for which 0 is false and 1 is true. `range_of` must
// give a range for any integer expression.
std::optional<Range> range_through_floats(const Expr& e,
                                          const std::function<Range(const Expr&)>& range_of);

}  // namespace precast::expr

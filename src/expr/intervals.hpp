// Interval arithmetic on integers. A range contains the result of every evaluation that does not
// fault.
#pragma once

#include <algorithm>

#include "expr/expr.hpp"

namespace precast::expr {

struct Range {
  int64_t low = std::numeric_limits<int64_t>::min();
  int64_t high = std::numeric_limits<int64_t>::max();

  [[nodiscard]] bool is_empty() const { return low > high; }
  [[nodiscard]] bool is_point() const { return low == high; }
  [[nodiscard]] Range within(const Range& other) const {
    return {std::max(low, other.low), std::min(high, other.high)};
  }
  // Returns the smallest range that contains both.
  [[nodiscard]] Range joined(const Range& other) const {
    if (is_empty() || other.is_empty()) return is_empty() ? other : *this;
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

// Returns the range of an operation on one or two integers. A unary operation ignores `right`.
Range range_of_operation(Op op, const Range& left, const Range& right);

// Works backwards from a result: removes from both ends of `operand` the values for which the
// operation cannot give a value in `result`. `index` says which operand it is, and `other` is the
// range of the other operand.
Range range_of_operand(Op op, size_t index, Range operand, const Range& other, const Range& result);

// In the result, 0 means false and 1 means true.
Range range_of_comparison(Op comparison, const Range& left, const Range& right);

// Narrows `range` to the values `x` for which `x comparison y` is true for some `y` in `other`.
Range narrowed(Range range, Op comparison, const Range& other);
Op negated(Op comparison);

}  // namespace precast::expr

// Interval arithmetic on integers. A result covers every outcome that does not fault.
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
  // The least range that holds both.
  [[nodiscard]] Range joined(const Range& other) const {
    if (is_empty() || other.is_empty()) return is_empty() ? other : *this;
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

// For an operation on one or two integers. With one, `right` is not read.
Range range_of_operation(Op op, const Range& left, const Range& right);

// The reverse: `operand`, less the values at its ends with which the operation cannot give a value
// of `result`. `index` says which operand it is, and `other` is the range of the other one.
Range range_of_operand(Op op, size_t index, Range operand, const Range& other, const Range& result);

// 0 is false and 1 is true.
Range range_of_comparison(Op comparison, const Range& left, const Range& right);

// The part of `range` whose values can stand in `comparison` to some value of `other`.
Range narrowed(Range range, Op comparison, const Range& other);
Op negated(Op comparison);

}  // namespace precast::expr

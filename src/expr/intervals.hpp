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
};

// For an operation on one or two integers. With one, `right` is not read.
Range range_of_operation(Op op, const Range& left, const Range& right);

// The part of `range` whose values can stand in `comparison` to some value of `other`.
Range narrowed(Range range, Op comparison, const Range& other);
Op negated(Op comparison);

}  // namespace precast::expr

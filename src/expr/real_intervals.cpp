#include "expr/real_intervals.hpp"

#include <cmath>

namespace precast::expr {
namespace {

// Both ends are finite, and the value is not NaN.
struct RealRange {
  double low;
  double high;
};

using IntegerBounds = std::function<Range(const Expr&)>;

// An integer beyond 2**53 is rounded when it becomes a float, so its bound moves outward.
RealRange widened(const Range& range) {
  const auto outward = [](int64_t end, double direction) {
    const auto value = static_cast<double>(end);
    return std::abs(value) < 0x1p53 ? value : std::nextafter(value, direction * HUGE_VAL);
  };
  return {outward(range.low, -1), outward(range.high, 1)};
}

std::optional<double> real_result(Op op, double a, double b) {
  switch (op) {
    case Op::to_float: return a;
    case Op::negate: return -a;
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::min: return std::min(a, b);
    case Op::max: return std::max(a, b);
    default: return std::nullopt;
  }
}

std::optional<RealRange> real_range_of(const Expr& e, const IntegerBounds& range_of) {
  if (e.type() == Type::integer) {
    const Range range = range_of(e);
    return range.is_empty() ? std::nullopt : std::optional(widened(range));
  }
  if (e.type() != Type::real || e.op() == Op::variable) return std::nullopt;
  if (e.is_literal()) {
    const double value = std::get<double>(e.value());
    return std::isfinite(value) ? std::optional(RealRange{value, value}) : std::nullopt;
  }
  const std::optional<RealRange> left = real_range_of(e[0], range_of);
  if (!left) return std::nullopt;
  // This is how `math.floor` and `math.ceil` are written.
  if (e.op() == Op::floor_divide && e[1].is(1.0))
    return RealRange{std::floor(left->low), std::floor(left->high)};
  const std::optional<RealRange> right =
      e.operands().size() == 1 ? left : real_range_of(e[1], range_of);
  if (!right || (e.op() == Op::divide && right->low <= 0 && right->high >= 0)) return std::nullopt;
  RealRange range{HUGE_VAL, -HUGE_VAL};
  for (const double a : {left->low, left->high}) {
    for (const double b : {right->low, right->high}) {
      const std::optional<double> corner = real_result(e.op(), a, b);
      if (!corner || !std::isfinite(*corner)) return std::nullopt;
      range = {std::min(range.low, *corner), std::max(range.high, *corner)};
    }
  }
  return range;
}

}  // namespace

std::optional<Range> range_through_floats(const Expr& e, const IntegerBounds& range_of) {
  if (e.op() != Op::to_int && !is_comparison(e.op())) return std::nullopt;
  const std::optional<RealRange> left = real_range_of(e[0], range_of);
  if (!left) return std::nullopt;
  if (e.op() == Op::to_int) {
    const auto truncated = [](double end) {
      return end >= 0x1p63 ? INT64_MAX : static_cast<int64_t>(std::max(end, -0x1p63));
    };
    return Range{truncated(left->low), truncated(left->high)};
  }
  const std::optional<RealRange> right = real_range_of(e[1], range_of);
  if (!right) return std::nullopt;
  // The sign of `left - right` compares with 0 as `left` does with `right`.
  const auto sign = [](double a, double b) { return int64_t{a > b} - int64_t{a < b}; };
  const Range signs{sign(left->low, right->high), sign(left->high, right->low)};
  return range_of_comparison(e.op(), signs, {0, 0});
}

}  // namespace precast::expr

#include "expr/intervals.hpp"

#include <runtime/arithmetic.h>

#include <map>

namespace precast::expr {
namespace {

constexpr int64_t least_integer = std::numeric_limits<int64_t>::min();
constexpr int64_t greatest_integer = std::numeric_limits<int64_t>::max();

// A result that overflows becomes the nearest integer, which keeps every operation monotonic.
int64_t saturated(Op op, int64_t a, int64_t b, bool& has_overflowed) {
  RtFault fault = RT_FAULT_NONE;
  int64_t result = 0;
  bool is_negative = a < 0;
  switch (op) {
    case Op::add: result = rt_add(&fault, a, b); break;
    case Op::subtract: result = rt_subtract(&fault, a, b); break;
    case Op::multiply:
      result = rt_multiply(&fault, a, b);
      is_negative = (a < 0) != (b < 0);
      break;
    case Op::negate:
      result = rt_negate(&fault, a);
      is_negative = false;
      break;
    case Op::next_pow2: result = rt_next_pow2(&fault, a); break;
    case Op::shift_left: result = rt_shift_left(&fault, a, b); break;
    case Op::shift_right: result = rt_shift_right(&fault, a, b); break;
    case Op::floor_divide: result = rt_floor_divide(&fault, a, b); break;
    case Op::truncating_divide: result = rt_truncating_divide(&fault, a, b); break;
    case Op::cdiv: result = rt_cdiv(&fault, a, b); break;
    default: result = op == Op::min ? rt_min(a, b) : rt_max(a, b); break;
  }
  has_overflowed = fault != RT_FAULT_NONE;
  if (!has_overflowed) return result;
  return is_negative ? least_integer : greatest_integer;
}

// For an operation whose extremes lie at the corners of its operands' ranges.
Range range_of_corners(Op op, const Range& left, const Range& right) {
  Range range{greatest_integer, least_integer};
  bool always_overflows = true;
  for (const int64_t a : {left.low, left.high}) {
    for (const int64_t b : {right.low, right.high}) {
      bool has_overflowed = false;
      const int64_t corner = saturated(op, a, b, has_overflowed);
      always_overflows &= has_overflowed;
      range = {std::min(range.low, corner), std::max(range.high, corner)};
    }
  }
  return always_overflows && range.is_point() ? Range{1, 0} : range;
}

Range range_of_remainder(const Range& left, const Range& right) {
  RtFault fault = RT_FAULT_NONE;
  const bool is_in_one_period =
      right.is_point() &&
      rt_floor_divide(&fault, left.low, right.low) == rt_floor_divide(&fault, left.high, right.low);
  if (is_in_one_period) {
    return {rt_modulo(&fault, left.low, right.low), rt_modulo(&fault, left.high, right.low)};
  }
  if (left.low >= 0 && left.high < right.low) return left;
  return {0, left.low >= 0 ? std::min(left.high, right.high - 1) : right.high - 1};
}

}  // namespace

Range range_of_operation(Op op, const Range& left, const Range& right) {
  const bool is_unary = op == Op::negate || op == Op::next_pow2;
  if (left.is_empty()) return left;
  if (is_unary) return range_of_corners(op, left, left);
  if (right.is_empty()) return right;
  // Dividing by zero faults, so that value can be left out.
  const Range divisor = right.low == 0 && right.high > 0 ? Range{1, right.high} : right;
  switch (op) {
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::min:
    case Op::max: return range_of_corners(op, left, right);
    case Op::floor_divide:
    case Op::truncating_divide:
    case Op::cdiv: return divisor.low > 0 ? range_of_corners(op, left, divisor) : Range{};
    case Op::shift_left:
    case Op::shift_right: return right.low >= 0 ? range_of_corners(op, left, right) : Range{};
    case Op::modulo: return divisor.low > 0 ? range_of_remainder(left, divisor) : Range{};
    case Op::bit_and:
      return left.low >= 0 && right.low >= 0 ? Range{0, std::min(left.high, right.high)} : Range{};
    default: return {};
  }
}

Range narrowed(Range range, Op comparison, const Range& other) {
  constexpr Range nothing{1, 0};
  switch (comparison) {
    case Op::equal: return range.within(other);
    case Op::less_equal: return range.within({least_integer, other.high});
    case Op::greater_equal: return range.within({other.low, greatest_integer});
    case Op::less:
      return other.high == least_integer ? nothing : range.within({least_integer, other.high - 1});
    case Op::greater:
      return other.low == greatest_integer ? nothing
                                           : range.within({other.low + 1, greatest_integer});
    default: break;
  }
  if (other.low != other.high) return range;
  if (range.low == other.low) return narrowed(range, Op::greater, other);
  return range.high == other.low ? narrowed(range, Op::less, other) : range;
}

Op negated(Op comparison) {
  static const std::map<Op, Op> opposites{
      {Op::equal, Op::not_equal},    {Op::not_equal, Op::equal},    {Op::less, Op::greater_equal},
      {Op::greater_equal, Op::less}, {Op::greater, Op::less_equal}, {Op::less_equal, Op::greater}};
  return opposites.at(comparison);
}

}  // namespace precast::expr

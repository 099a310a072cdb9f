#include "expr/intervals.hpp"

#include <runtime/arithmetic.h>

#include <bit>
#include <map>
#include <numeric>

namespace precast::expr {
namespace {

constexpr int64_t least_integer = std::numeric_limits<int64_t>::min();
constexpr int64_t greatest_integer = std::numeric_limits<int64_t>::max();

// Clamps a result that overflows to the nearest 64-bit integer, which keeps every operation
// monotonic.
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
    case Op::invert: result = ~a; break;
    case Op::power: result = rt_power(&fault, a, b); break;
    case Op::shift_left: result = rt_shift_left(&fault, a, b); break;
    case Op::shift_right: result = rt_shift_right(&fault, a, b); break;
    case Op::floor_divide: result = rt_floor_divide(&fault, a, b); break;
    case Op::truncating_divide: result = rt_truncating_divide(&fault, a, b); break;
    case Op::cdiv: result = rt_cdiv(&fault, a, b); break;
    default: result = op == Op::min ? rt_min(a, b) : rt_max(a, b); break;
  }
  // A quotient overflows only as the least integer divided by -1.
  if (op == Op::floor_divide || op == Op::truncating_divide || op == Op::cdiv) is_negative = false;
  has_overflowed = fault != RT_FAULT_NONE;
  if (!has_overflowed) return result;
  return is_negative ? least_integer : greatest_integer;
}

// The operation must have its minimum and maximum at the corners of its operands' ranges.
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

// The divisor's range must be all positive or all negative.
Range range_of_division(Op op, const Range& left, const Range& divisor) {
  if (divisor.is_empty()) return divisor;
  if (op == Op::modulo)
    return divisor.low > 0 ? range_of_remainder(left, divisor) : Range{divisor.low + 1, 0};
  if (op != Op::truncating_modulo) return range_of_corners(op, left, divisor);
  if (left.low >= 0 && divisor.low > 0) return range_of_remainder(left, divisor);
  const int64_t most = divisor.low > 0 ? divisor.high - 1 : -(divisor.low + 1);
  return left.joined({0, 0}).within({-most, most});
}

// Neither operand may be negative.
Range range_of_bits(Op op, const Range& left, const Range& right) {
  if (op == Op::bit_and) return {0, std::min(left.high, right.high)};
  const uint64_t ones = std::bit_ceil(static_cast<uint64_t>(left.high | right.high) + 1) - 1;
  return {op == Op::bit_or ? std::max(left.low, right.low) : 0, static_cast<int64_t>(ones)};
}

// Searches from `from` toward `to` by bisection, and returns the first value that is not ruled out.
// `is_ruled_out` takes a range, and must be false for the whole range between the two.
template <typename Test>
int64_t first_possible(int64_t from, int64_t to, const Test& is_ruled_out) {
  if (!is_ruled_out(Range{from, from})) return from;
  int64_t last_out = from;
  for (int64_t middle = 0; (middle = std::midpoint(last_out, to)) != last_out;) {
    (is_ruled_out(Range{std::min(from, middle), std::max(from, middle)}) ? last_out : to) = middle;
  }
  return to;
}

}  // namespace

Range range_of_operation(Op op, const Range& left, const Range& right) {
  constexpr Range not_negative{0, greatest_integer};
  constexpr Range negative{least_integer, -1};
  if (left.is_empty()) return left;
  switch (op) {
    case Op::negate:
    case Op::invert: return range_of_corners(op, left, left);
    case Op::next_pow2: return range_of_corners(op, left, left).within({0, int64_t{1} << 62});
    case Op::abs:
      return left.within(not_negative)
          .joined(range_of_operation(Op::negate, left.within(negative), left));
    default: break;
  }
  if (right.is_empty()) return right;
  switch (op) {
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::min:
    case Op::max: return range_of_corners(op, left, right);
    case Op::floor_divide:
    case Op::truncating_divide:
    case Op::cdiv:
    case Op::modulo:
    case Op::truncating_modulo:
      // Dividing by zero faults, so that value can be left out.
      if (right.low == 0 && right.high == 0) return {};
      return range_of_division(op, left, right.within({1, greatest_integer}))
          .joined(range_of_division(op, left, right.within(negative)));
    case Op::shift_left:
    case Op::shift_right: return right.low >= 0 ? range_of_corners(op, left, right) : Range{};
    case Op::power:
      return left.low >= 0 && right.low >= 0 ? range_of_corners(op, left, right) : Range{};
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor:
      return left.low >= 0 && right.low >= 0 ? range_of_bits(op, left, right) : Range{};
    default: return {};
  }
}

Range range_of_operand(Op op, size_t index, Range operand, const Range& other,
                       const Range& result) {
  // A result with no bound on one side may be one that overflows.
  const bool may_overflow = result.low == least_integer || result.high == greatest_integer;
  const auto is_ruled_out = [&](const Range& part) {
    const Range range =
        range_of_operation(op, index == 0 ? part : other, index == 0 ? other : part);
    return range.is_empty() ? !may_overflow : range.within(result).is_empty();
  };
  if (range_of_operation(op, index == 0 ? operand : other, index == 0 ? other : operand).is_empty())
    return operand;
  if (is_ruled_out(operand)) return {1, 0};
  operand.low = first_possible(operand.low, operand.high, is_ruled_out);
  if (is_ruled_out(operand)) return {1, 0};
  operand.high = first_possible(operand.high, operand.low, is_ruled_out);
  return operand;
}

Range range_of_comparison(Op comparison, const Range& left, const Range& right) {
  return {narrowed(left, negated(comparison), right).is_empty() ? 1 : 0,
          narrowed(left, comparison, right).is_empty() ? 0 : 1};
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

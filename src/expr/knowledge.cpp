#include "expr/knowledge.hpp"

#include <numeric>

namespace precast::expr {
namespace {

// The product of two divisors below this fits in 64 bits.
constexpr int64_t largest_divisor = int64_t{1} << 31;

int64_t as_divisor(int64_t number) { return number > 0 && number < largest_divisor ? number : 1; }

Op mirrored(Op comparison) {
  static const std::map<Op, Op> mirrors{{Op::less, Op::greater},
                                        {Op::greater, Op::less},
                                        {Op::less_equal, Op::greater_equal},
                                        {Op::greater_equal, Op::less_equal}};
  return mirrors.contains(comparison) ? mirrors.at(comparison) : comparison;
}

// Returns the orders for which the comparison gives the result `holds`.
Order order_where(Op op, bool holds) {
  const bool if_less = op == Op::less || op == Op::less_equal || op == Op::not_equal;
  const bool if_equal = op == Op::equal || op == Op::less_equal || op == Op::greater_equal;
  const bool if_greater = op == Op::greater || op == Op::greater_equal || op == Op::not_equal;
  return {if_less == holds, if_equal == holds, if_greater == holds, (op == Op::not_equal) == holds};
}

}  // namespace

bool has_integer_operands(const Expr& e) {
  return !e.operands().empty() &&
         std::all_of(e.operands().begin(), e.operands().end(),
                     [](const Expr& operand) { return operand.type() == Type::integer; });
}

std::optional<int64_t> fold(Op op, const std::vector<int64_t>& operands) {
  Exprs literals;
  for (const int64_t operand : operands) literals.push_back(Expr::integer(operand));
  try {
    const Expr result = Expr::make(op, literals);
    return result.is_integer_literal() ? std::optional(result.as_integer()) : std::nullopt;
  } catch (const TypeError&) {
    return std::nullopt;  // 0 ** -1
  }
}

Claims::Claims(const Exprs& conditions) {
  for (const Expr& condition : conditions) add(condition, true);
}

void Claims::add(const Expr& condition, bool holds) {
  if (condition.op() == Op::logical_not) {
    add(condition[0], !holds);
  } else if (condition.op() == (holds ? Op::logical_and : Op::logical_or)) {
    add(condition[0], holds);
    add(condition[1], holds);
  } else if (condition.op() == Op::logical_and || condition.op() == Op::logical_or) {
    alternatives.emplace_back(condition, holds);
  } else {
    simple.emplace_back(condition, holds);
  }
}

Knowledge::Knowledge(const std::vector<Claim>& simple_claims) {
  // The later rounds apply the bounds from one claim to the claims before it.
  for (int round = 0; round < 3; ++round) {
    for (const auto& [condition, holds] : simple_claims) learn(condition, holds);
  }
}

Range Knowledge::range_of(const Expr& e) const {
  if (e.is_literal()) return {e.as_integer(), e.as_integer()};
  const Range range = e.op() == Op::variable ? Range{e.variable().lowest, e.variable().highest}
                                             : range_from_operands(e);
  const auto learned = ranges_.find(e.text());
  return learned != ranges_.end() ? range.within(learned->second) : range;
}

Range Knowledge::range_from_operands(const Expr& e) const {
  if (e[0].type() == Type::boolean) {  // a conditional, or `int` of a condition
    const auto branch = [&](bool holds) {
      const int64_t number = holds ? 1 : 0;
      return e.op() == Op::to_int ? Range{number, number} : range_of(e[holds ? 1 : 2]);
    };
    const std::optional<bool> truth = truth_of(e[0]);
    return truth ? branch(*truth) : branch(true).joined(branch(false));
  }
  if (!has_integer_operands(e)) return {};
  const Range left = range_of(e[0]);
  const bool is_unary = e.operands().size() == 1;
  const Range right = is_unary ? left : range_of(e[1]);
  if (left.is_point() && right.is_point()) {
    const auto value =
        fold(e.op(), is_unary ? std::vector{left.low} : std::vector{left.low, right.low});
    return value ? Range{*value, *value} : Range{};
  }
  if (e.op() == Op::modulo && right.is_point() && right.low > 0 &&
      divisor_of(e[0]) % right.low == 0) {
    return {0, 0};
  }
  // An empty range means that the operation always faults. Such a call is still possible, and gives
  // an error, so it must not count as a contradiction.
  const Range range = range_of_operation(e.op(), left, right);
  return range.is_empty() ? Range{} : range;
}

int64_t Knowledge::divisor_of(const Expr& e) const {
  int64_t divisor = 1;
  switch (e.op()) {
    case Op::literal: return as_divisor(e.as_integer());
    case Op::multiply: divisor = divisor_of(e[0]) * divisor_of(e[1]); break;
    case Op::add:
    case Op::subtract:
    case Op::min:
    case Op::max: divisor = std::gcd(divisor_of(e[0]), divisor_of(e[1])); break;
    default: break;
  }
  const auto learned = divisors_.find(e.text());
  divisor = as_divisor(divisor);
  if (learned == divisors_.end()) return divisor;
  return std::max(learned->second, as_divisor(std::lcm(divisor, learned->second)));
}

Order Knowledge::order_of(const Expr& left, const Expr& right) const {
  Order order;
  if (left.type() == Type::integer && right.type() == Type::integer) {
    const Range a = range_of(left);
    const Range b = range_of(right);
    order = {a.low<b.high, !a.within(b).is_empty(), a.high> b.low, false};
  }
  if (const auto learned = orders_.find({left.text(), right.text()}); learned != orders_.end())
    order = order.within(learned->second);
  if (const auto learned = orders_.find({right.text(), left.text()}); learned != orders_.end())
    order = order.within(learned->second.reversed());
  return order;
}

std::optional<bool> Knowledge::truth_of(const Expr& condition) const {
  const Op op = condition.op();
  if (condition.is_literal()) return condition.is(true);
  if (op == Op::logical_not) {
    const std::optional<bool> inner = truth_of(condition[0]);
    return inner ? std::optional(!*inner) : std::nullopt;
  }
  if (op == Op::logical_and || op == Op::logical_or) {
    const bool decisive = op == Op::logical_or;
    const std::optional<bool> left = truth_of(condition[0]);
    const std::optional<bool> right = truth_of(condition[1]);
    if (left == decisive || right == decisive) return decisive;
    return left ? right : std::nullopt;
  }
  if (is_comparison(op)) {
    const Order order = order_of(condition[0], condition[1]);
    if (order.within(order_where(op, true)).is_empty()) return false;
    return order.within(order_where(op, false)).is_empty() ? std::optional(true) : std::nullopt;
  }
  const auto learned = truths_.find(condition.text());
  return learned != truths_.end() ? std::optional(learned->second) : std::nullopt;
}

void Knowledge::learn(const Expr& condition, bool holds) {
  if (!is_comparison(condition.op())) {
    const bool was = condition.is_literal() ? condition.is(true) : holds;
    if (truths_.emplace(condition.text(), was).first->second != holds) is_consistent_ = false;
    return;
  }
  const Expr& left = condition[0];
  const Expr& right = condition[1];
  const Order order = order_of(left, right).within(order_where(condition.op(), holds));
  orders_[{left.text(), right.text()}] = order;
  if (order.is_empty()) is_consistent_ = false;
  if (!has_integer_operands(condition)) return;
  const Op comparison = holds ? condition.op() : negated(condition.op());
  learn_range(left, narrowed(range_of(left), comparison, range_of(right)));
  learn_range(right, narrowed(range_of(right), mirrored(comparison), range_of(left)));
}

void Knowledge::learn_range(const Expr& e, const Range& range) {
  if (range.is_empty()) is_consistent_ = false;
  if (range.is_empty() || e.is_literal()) return;
  ranges_[e.text()] = range;
  if (e.op() == Op::modulo && range.low == 0 && range.high == 0 && e[1].is_integer_literal()) {
    int64_t& divisor = divisors_.emplace(e[0].text(), 1).first->second;
    divisor = std::max(divisor, as_divisor(std::lcm(divisor, as_divisor(e[1].as_integer()))));
  }
  if (has_integer_operands(e)) narrow_operands(e, range);
}

// Narrows the operands from the result. For example, `next_pow2(n) <= 64` bounds `n`, and
// `next_pow2(n) == 3` leaves no value for `n`.
void Knowledge::narrow_operands(const Expr& e, const Range& result) {
  for (size_t index = 0; index < e.operands().size(); ++index) {
    const Range before = range_of(e[index]);
    const Range other = e.operands().size() == 1 ? before : range_of(e[1 - index]);
    if (before.is_empty() || other.is_empty()) continue;
    const Range after = range_of_operand(e.op(), index, before, other, result);
    if (after.low != before.low || after.high != before.high) learn_range(e[index], after);
  }
}

}  // namespace precast::expr

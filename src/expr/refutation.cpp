#include "expr/refutation.hpp"

#include <bit>
#include <numeric>

#include "expr/inequalities.hpp"

namespace precast::expr {
namespace {

// Chooses a condition to split on: one that is not decided yet, and that cannot fault because its
// operands are evaluated anyway.
class SplitChooser {
 public:
  explicit SplitChooser(const Knowledge& knowledge) : knowledge_(knowledge) {}

  // Splits the operands first, because their values decide the value of `e`. The exceptions are
  // operations that have far fewer values than their operands.
  [[nodiscard]] std::optional<Expr> split_in(const Expr& e) const {
    if (e.op() == Op::conditional || e.op() == Op::logical_and || e.op() == Op::logical_or)
      return split_in_branches(e);
    if (e.type() == Type::integer && (e.op() == Op::next_pow2 || e.op() == Op::modulo)) {
      if (std::optional<Expr> split = split_of_values(e)) return split;
    }
    for (const Expr& operand : e.operands()) {
      if (std::optional<Expr> split = split_in(operand)) return split;
    }
    if (e.type() == Type::boolean && !knowledge_.truth_of(e)) return e;
    const bool depends_on_order = is_comparison(e.op()) || e.op() == Op::min || e.op() == Op::max;
    if (depends_on_order && has_integer_operands(e)) {
      const Order order = knowledge_.order_of(e[0], e[1]);
      if (order.may_be_less && order.may_be_greater) return Expr::make(Op::less, e.operands());
    }
    return e.type() == Type::integer ? split_of_values(e) : std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<Expr> split_in_branches(const Expr& e) const {
    if (std::optional<Expr> split = split_in(e[0])) return split;
    const std::optional<bool> test = knowledge_.truth_of(e[0]);
    if (!test) return std::nullopt;
    if (e.op() == Op::conditional) return split_in(e[*test ? 1 : 2]);
    return *test == (e.op() == Op::logical_and) ? split_in(e[1]) : std::nullopt;
  }

  [[nodiscard]] std::optional<Expr> split_of_values(const Expr& e) const {
    constexpr uint64_t most_values = 64;
    const Range range = knowledge_.range_of(e);
    if (range.low >= range.high) return std::nullopt;
    const auto low = static_cast<uint64_t>(range.low);
    const auto high = static_cast<uint64_t>(range.high);
    if (e.op() == Op::abs && knowledge_.range_of(e[0]).low < 0 &&
        knowledge_.range_of(e[0]).high > 0) {
      return Expr::make(Op::less, {e[0], Expr()});
    }
    int64_t middle = std::midpoint(range.low, range.high);
    if (high - low >= most_values) {
      if (e.op() != Op::next_pow2 || range.low < 0) return std::nullopt;
      const int64_t power = int64_t{1} << ((std::bit_width(low) + std::bit_width(high)) / 2 - 1);
      middle = std::clamp(power, range.low, range.high - 1);
    }
    return Expr::make(Op::less_equal, {e, Expr::integer(middle)});
  }

  const Knowledge& knowledge_;
};

bool is_case_refuted(const Exprs& conditions, const Claims& claims, int& budget) {
  if (--budget < 0) return false;
  const Knowledge knowledge(claims.simple);
  const auto is_false = [&](const Claim& c) { return knowledge.truth_of(c.first) == !c.second; };
  if (!knowledge.is_consistent() ||
      std::any_of(claims.alternatives.begin(), claims.alternatives.end(), is_false) ||
      are_contradictory(claims.simple, knowledge)) {
    return true;
  }
  for (const Expr& condition : conditions) {
    const std::optional<Expr> split = SplitChooser(knowledge).split_in(condition);
    if (!split) continue;
    const auto is_refuted_if = [&](bool holds) {
      Claims branch = claims;
      branch.add(*split, holds);
      return is_case_refuted(conditions, branch, budget);
    };
    return is_refuted_if(true) && is_refuted_if(false);
  }
  return false;
}

}  // namespace

bool is_refuted(const Exprs& conditions) {
  int budget = 600;
  try {
    return is_case_refuted(conditions, Claims(conditions), budget);
  } catch (const TypeError&) {
    return false;  // a comparison to split on would be longer than an expression may be
  }
}

}  // namespace precast::expr

#include "expr/reasoning.hpp"

#include <set>

#include "expr/knowledge.hpp"

namespace precast::expr {
namespace {

bool is_satisfiable(Claims claims, int& budget) {
  if (--budget < 0) return true;
  if (!Knowledge(claims.simple).is_consistent()) return false;
  if (claims.alternatives.empty()) return true;
  const Claim choice = claims.alternatives.back();
  claims.alternatives.pop_back();
  for (const Expr& operand : choice.first.operands()) {
    Claims branch = claims;
    branch.add(operand, choice.second);
    if (is_satisfiable(std::move(branch), budget)) return true;
  }
  return false;
}

using ValueSet = std::set<int64_t>;

// Returns a superset of the values of `e`, or nothing if no small one is known.
std::optional<ValueSet> candidate_values(const Expr& e, const Knowledge& knowledge) {
  constexpr uint64_t most_candidates = 128;
  const Range range = knowledge.range_of(e);
  ValueSet values;
  if (e.op() == Op::next_pow2) {
    for (int exponent = 0; exponent < 63; ++exponent) values.insert(int64_t{1} << exponent);
    return values;
  }
  if (has_integer_operands(e) && e.operands().size() == 2) {
    const auto left = candidate_values(e[0], knowledge);
    const auto right = candidate_values(e[1], knowledge);
    if (left && right && left->size() * right->size() <= most_candidates * most_candidates) {
      for (const int64_t a : *left) {
        for (const int64_t b : *right) {
          if (const auto value = fold(e.op(), {a, b})) values.insert(*value);
        }
      }
      return values;
    }
  }
  const uint64_t width = static_cast<uint64_t>(range.high) - static_cast<uint64_t>(range.low);
  if (range.is_empty() || width >= most_candidates) return std::nullopt;
  for (uint64_t i = 0; i <= width; ++i) values.insert(range.low + static_cast<int64_t>(i));
  return values;
}

}  // namespace

bool can_hold(const Exprs& conditions) {
  int budget = 500;
  return is_satisfiable(Claims(conditions), budget);
}

Range range_under(const Expr& e, const Exprs& conditions) {
  return Knowledge(Claims(conditions).simple).range_of(e);
}

Expr negation(const Expr& condition) {
  const bool flips = is_comparison(condition.op()) && has_integer_operands(condition);
  return flips ? Expr::make(negated(condition.op()), condition.operands())
               : Expr::make(Op::logical_not, {condition});
}

std::optional<std::vector<int64_t>> possible_values(const Expr& e, const Exprs& conditions,
                                                    size_t limit) {
  const auto candidates = candidate_values(e, Knowledge(Claims(conditions).simple));
  if (!candidates) return std::nullopt;
  std::vector<int64_t> values;
  for (const int64_t candidate : *candidates) {
    Exprs assumed = conditions;
    assumed.push_back(Expr::make(Op::equal, {e, Expr::integer(candidate)}));
    if (can_hold(assumed)) values.push_back(candidate);
    if (values.size() > limit) return std::nullopt;
  }
  return values;
}

}  // namespace precast::expr

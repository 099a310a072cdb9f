// Tests reasoning about guards, and the decision tree that chooses a variant.
#include <fmt/format.h>

#include "expr/reasoning.hpp"
#include "program/checks.hpp"
#include "program/decision_tree.hpp"
#include "program/prediction.hpp"
#include "support.hpp"

namespace precast::testing {
namespace {

Expr any_condition() {
  const auto simple = [] {
    const auto term =
        *rc::gen::element<std::string>("n", "n", "m", "n % 4", "n % 2", "next_pow2(n)", "n + m",
                                       "min(n, 5)", "n * m", "cdiv(n, 3)", "-n");
    const auto comparison = *rc::gen::element<std::string>("==", "==", "!=", "<", "<=", ">", ">=");
    const int limit = *rc::gen::resize(100, rc::gen::inRange(-3, 7));
    return fmt::format("{} {} {}", term, comparison, limit == 6 ? "m" : std::to_string(limit));
  };
  switch (*rc::gen::resize(100, rc::gen::inRange(0, 6))) {
    case 0: return expression(simple() + " or " + simple());
    case 1: return expression("not (" + simple() + " and " + simple() + ")");
    default: return expression(simple());
  }
}

Exprs any_conditions(int most) {
  Exprs conditions(static_cast<size_t>(*rc::gen::resize(100, rc::gen::inRange(0, most + 1))));
  for (Expr& condition : conditions) condition = any_condition();
  return conditions;
}

std::vector<expr::Values> small_points() {
  std::vector<expr::Values> points;
  for (int64_t n = -8; n <= 12; ++n) {
    for (int64_t m = -4; m <= 7; ++m) points.push_back({{"n", n}, {"m", m}});
  }
  return points;
}

const Variant* walk(const Decisions& decisions, const expr::Values& values) {
  for (const Decision& decision : decisions) {
    if (decision.kind == Decision::Kind::take) return decision.variant;
    const expr::Value subject = expr::evaluate(decision.subject, values).value;
    const Variant* found = subject == expr::Value(true) ? walk(decision.then, values) : nullptr;
    for (const Decision::Branch& branch : decision.branches) {
      if (subject == expr::Value(branch.value)) found = walk(branch.then, values);
    }
    if (found != nullptr) return found;
  }
  return nullptr;
}

bool can_hold(const Strings& texts) {
  Exprs conditions;
  for (const std::string& text : texts) conditions.push_back(expression(text));
  return expr::can_hold(conditions);
}

Strings sizes_of(const std::string& grid) {
  const Launch launch{nullptr, {expression(grid), Expr::integer(1), Expr::integer(1)}};
  return map_to_strings(size_checks(launch), [](const Check& check) { return check.value.text(); });
}

}  // namespace

RC_GTEST_PROP(Reasoning, NeverDeniesWhatSomeValuesSatisfy, ()) {
  const Exprs conditions = any_conditions(5);
  if (expr::can_hold(conditions)) return;
  for (const expr::Values& point : small_points()) {
    RC_ASSERT(expr::evaluate(expr::all_of(conditions), point).value == expr::Value(false));
  }
}

TEST(Reasoning, SeesThroughCommonGuards) {
  EXPECT_FALSE(can_hold({"n <= 16", "not n <= 64"}));
  EXPECT_FALSE(can_hold({"n % 64 == 0", "n % 16 != 0"}));
  EXPECT_FALSE(can_hold({"not n < 10", "not n >= 10"}));
  EXPECT_FALSE(can_hold({"n < 4 and m < 4", "not (n < 8 and m < 8)"}));
  EXPECT_FALSE(can_hold({"n in (1, 2)", "n > 2"}));
  EXPECT_FALSE(can_hold({"n > 2147483647"}));
  EXPECT_TRUE(can_hold({"n % 16 == 0", "n % 64 != 0"}));
}

TEST(Reasoning, ListsTheValuesOfABoundedBlockSize) {
  using List = std::vector<int64_t>;
  const Expr block = expression("next_pow2(n)");
  EXPECT_EQ(expr::possible_values(block, {expression("40 < n <= 300")}, 20),
            (List{64, 128, 256, 512}));
  EXPECT_EQ(expr::possible_values(expression("min(4, next_pow2(n)) * 2"), {}, 20), (List{2, 4, 8}));
  EXPECT_EQ(expr::possible_values(expression("n % 3"), {}, 20), (List{0, 1, 2}));
  EXPECT_FALSE(expr::possible_values(block, {}, 20).has_value());
}

RC_GTEST_PROP(DecisionTree, ChoosesAsALinearSearchDoes, ()) {
  const Exprs pool{expression("n == 1"), expression("n == 2"), expression("n == 3"),
                   expression("m == 1"), expression("m == 2"), any_condition(),
                   any_condition()};
  std::vector<Variant> variants(*rc::gen::resize(100, rc::gen::inRange<size_t>(1, 12)));
  for (Variant& variant : variants) {
    variant.guard.resize(*rc::gen::resize(100, rc::gen::inRange<size_t>(0, 4)));
    for (Expr& condition : variant.guard)
      condition = pool[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, pool.size()))];
  }
  const Decisions tree = build_decision_tree(variants);
  for (const expr::Values& point : small_points()) {
    const auto first = std::find_if(variants.begin(), variants.end(), [&](const Variant& variant) {
      return expr::evaluate(expr::all_of(variant.guard), point).value == expr::Value(true);
    });
    RC_ASSERT(walk(tree, point) == (first == variants.end() ? nullptr : &*first));
  }
}

TEST(Sizes, AreTheFactorsOfAGrid) {
  EXPECT_EQ(sizes_of("cdiv(n, 8) * cdiv(m, 8)"), (Strings{"n", "m", "cdiv(n, 8) * cdiv(m, 8)"}));
  EXPECT_EQ(sizes_of("(n + 8 - 1) // 8").front(), "n");
  EXPECT_EQ(sizes_of("cdiv(n - m, 8)").front(), "n - m");
  EXPECT_EQ(sizes_of("max(n, 1)"), Strings{"max(n, 1)"});
  EXPECT_EQ(sizes_of("4"), Strings{});
}

}  // namespace precast::testing

// Checks the proofs that conditions are impossible against trying every value.
#include "expr/refutation.hpp"

#include <fmt/format.h>

#include "expr/reasoning.hpp"
#include "expr/search.hpp"
#include "support.hpp"

namespace precast::testing {
namespace {

using expr::Exprs;

int random_between(int low, int high) {
  return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
}

std::string random_term(int depth) {
  if (depth == 0) {
    return *rc::gen::element<std::string>("n", "m", "n", "m", "n", "m", "1", "2", "3", "4", "7",
                                          "(-2)");
  }
  const auto pattern = *rc::gen::element<std::string>(
      "(A + B)", "(A - B)", "(A * B)", "(A // B)", "(A % B)", "cdiv(A, B)", "min(A, B)",
      "max(A, B)", "next_pow2(A)", "next_pow2(A)", "abs(A)", "(-A)", "(~A)", "(A & B)", "(A | B)",
      "(A ^ B)", "(A << B)", "(A >> B)", "(A ** abs(B))", "(A if n < m else B)", "int(A < B)",
      "int(A / B)", "int(A * 0.3 // 1)", "(A * 2**60)", "A", "A");
  return replace_all(replace_all(pattern, "A", random_term(depth - 1)), "B",
                     random_term(depth - 1));
}

// A few conditions on the same few terms, so that they often contradict each other.
struct SmallProblem {
  expr::Range n{random_between(-9, 3), random_between(4, 14)};
  expr::Range m{random_between(-5, 2), random_between(3, 9)};
  Strings terms{random_term(2), random_term(2), random_term(1), random_term(1)};
  Strings texts{};

  SmallProblem() {
    for (int count = random_between(1, 3); count > 0; --count) {
      const int form = random_between(0, 7);
      texts.push_back(form == 0   ? comparison() + " or " + comparison()
                      : form == 1 ? "not (" + comparison() + " and " + comparison() + ")"
                                  : comparison());
    }
  }

  [[nodiscard]] std::string comparison() const {
    const std::string left = *rc::gen::elementOf(terms) + (random_between(0, 7) == 0 ? " / 4" : "");
    const std::string right = random_between(0, 1) == 0 ? *rc::gen::elementOf(terms)
                                                        : std::to_string(random_between(-3, 9));
    return left + *rc::gen::element<std::string>("==", "==", "!=", "<", "<=", ">", ">=") + right;
  }

  // Returns nothing if one of the conditions always faults.
  [[nodiscard]] std::optional<Exprs> conditions() const {
    Exprs all = expr::conjuncts(
        expression(fmt::format("{} <= n <= {} and {} <= m <= {}", n.low, n.high, m.low, m.high)));
    try {
      for (const std::string& text : texts) all.push_back(expression(text));
    } catch (const Error&) {
      return std::nullopt;
    }
    return all;
  }

  [[nodiscard]] std::vector<expr::Values> solutions(const Exprs& all) const {
    const Expr whole = expr::all_of(all);
    std::vector<expr::Values> found;
    for (int64_t i = n.low; i <= n.high; ++i) {
      for (int64_t j = m.low; j <= m.high; ++j) {
        expr::Values values{{"n", i}, {"m", j}};
        if (expr::holds_at(whole, values)) found.push_back(std::move(values));
      }
    }
    return found;
  }
};

RC_GTEST_PROP(Refutation, AgreesWithTryingEveryValue, ()) {
  const SmallProblem problem;
  const std::optional<Exprs> conditions = problem.conditions();
  if (!conditions) return;
  RC_LOG() << expr::all_of(*conditions).text();
  const std::vector<expr::Values> solutions = problem.solutions(*conditions);
  const bool is_refuted = expr::is_refuted(*conditions);
  RC_CLASSIFY(solutions.empty(), is_refuted ? "refuted" : "impossible, and not refuted");
  RC_ASSERT(expr::find_values(*conditions, {{"n", int64_t{1}}, {"m", int64_t{1}}}).has_found() ==
            !solutions.empty());
  if (solutions.empty()) return;
  RC_ASSERT(!is_refuted);
  RC_ASSERT(expr::can_hold(*conditions));
  for (const char* name : {"n", "m"}) {
    const expr::Range range = expr::range_under(expression(name), *conditions);
    for (const expr::Values& values : solutions) {
      const int64_t value = std::get<int64_t>(values.at(name));
      RC_ASSERT(range.low <= value && value <= range.high);
    }
  }
}

// With small ranges, case splitting reaches single values. Wide ranges test the inequalities
// instead.
RC_GTEST_PROP(Refutation, NeverDeniesASolutionOverWideRanges, ()) {
  const auto number = [] {
    return int64_t{random_between(-3, 40)} * *rc::gen::element(1, 1, 1, 1000, 1 << 24);
  };
  const expr::Values point{{"n", number()}, {"m", number()}};
  SmallProblem problem;
  problem.texts.insert(problem.texts.end(), {problem.comparison(), "n >= 1", "m >= 1"});
  Exprs conditions;
  for (const Expr& condition : problem.conditions().value_or(Exprs{})) {
    const expr::Evaluation evaluation = expr::evaluate(condition, point);
    if (!evaluation.fault.empty()) continue;
    conditions.push_back(evaluation.value == expr::Value(true) ? condition
                                                               : expr::negation(condition));
  }
  // Drop the four bounds on n and m.
  if (conditions.size() > 4) conditions.erase(conditions.begin(), conditions.begin() + 4);
  RC_LOG() << expr::all_of(conditions).text();
  RC_ASSERT(!expr::is_refuted(conditions));
}

RC_GTEST_PROP(Intervals, HoldEveryResultAndEveryOperandThatGivesIt, ()) {
  using expr::Op;
  const Op op = *rc::gen::element(Op::negate, Op::invert, Op::abs, Op::next_pow2, Op::add,
                                  Op::subtract, Op::multiply, Op::floor_divide, Op::modulo,
                                  Op::power, Op::truncating_divide, Op::truncating_modulo,
                                  Op::shift_left, Op::shift_right, Op::bit_and, Op::bit_or,
                                  Op::bit_xor, Op::cdiv, Op::min, Op::max);
  const auto sorted_three = [] {
    std::array<int64_t, 3> numbers{};
    for (int64_t& number : numbers) {
      number = random_between(0, 3) > 0
                   ? random_between(-6, 12)
                   : *rc::gen::element<int64_t>(INT64_MIN, INT64_MIN + 1, INT64_MAX, INT32_MAX, 64,
                                                int64_t{1} << 62, (int64_t{1} << 62) + 1);
    }
    std::sort(numbers.begin(), numbers.end());
    return numbers;
  };
  const bool is_unary =
      op == Op::negate || op == Op::invert || op == Op::abs || op == Op::next_pow2;
  const std::array<int64_t, 3> a = sorted_three();
  const std::array<int64_t, 3> b = is_unary ? a : sorted_three();
  if (op == Op::power && b[1] < 0) return;  // which gives a float
  Exprs operands{Expr::integer(a[1]), Expr::integer(b[1])};
  operands.resize(is_unary ? 1 : 2);
  const Expr result = Expr::make(op, operands);
  if (!result.is_integer_literal()) return;

  const expr::Range left{a[0], a[2]};
  const expr::Range right{b[0], b[2]};
  const expr::Range value{result.as_integer(), result.as_integer()};
  RC_ASSERT(!expr::range_of_operation(op, left, right).within(value).is_empty());
  RC_ASSERT(!expr::range_of_operand(op, 0, left, right, value).within({a[1], a[1]}).is_empty());
  RC_ASSERT(is_unary ||
            !expr::range_of_operand(op, 1, right, left, value).within({b[1], b[1]}).is_empty());
}

TEST(Refutation, ProvesConditionsImpossibleOverRangesTooWideToSearch) {
  for (const char* text : {
           "next_pow2(n * m) > 2**20 and next_pow2(n * m) < 2**21",
           "64 < 32 * min(4, next_pow2(abs(-(n // (-2 * m)) - 1) + 1)) < 128",
           "2**20 < next_pow2(n) * next_pow2(m) < 2**21",
           "max(next_pow2(n + m), next_pow2(n * m)) == 3 * 2**20",
           "next_pow2(n * m) % 3 == 0",
           "next_pow2(n * m) & (next_pow2(n * m) - 1) != 0",
           "next_pow2(n * m) < n * m",
           "next_pow2(n + m) >= 2 * (n + m)",
           "2**40 < cdiv(n * m, 64) * 64 < 2**40 + 64",
           "n < m and m < n",
           "n < m and n // 4 > m // 4",
           "n != m and n <= m and m <= n",
           "min(n, m) > max(n, m)",
           "min(n, m) + max(n, m) != n + m",
           "2 * n == 2 * m + 1",
           "n % 6 == 0 and n % 4 == 1",
           "n % 16 == 0 and n * m % 16 != 0",
           "n & 15 == 0 and n % 16 != 0",
           "n * m % 4 * (n * m % 4) == 2",
           "cdiv(n, m) * m < n",
           "n % m >= m",
           "n // m > n",
           "n / m > 4 and n / m < 4",
           "(n + m) / 1024 > 10**6 and int((n + m) * 0.5) < 10**8",
       }) {
    const Exprs conditions =
        expr::conjuncts(expression(fmt::format("n >= 1 and m >= 1 and {}", text)));
    EXPECT_EQ(expr::find_values(conditions, {{"n", int64_t{1}}, {"m", int64_t{1}}}).status,
              expr::Search::Status::impossible)
        << text;
  }
}

}  // namespace
}  // namespace precast::testing

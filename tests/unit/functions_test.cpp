// Checks the reasoning behind exported functions against trying every value.
#include <gmock/gmock.h>

#include "expr/bounds.hpp"
#include "expr/search.hpp"
#include "manifest/entry_points.hpp"
#include "program/workspace.hpp"
#include "support.hpp"

namespace precast::testing {
namespace {

using Status = expr::Search::Status;

std::string random_size(int depth) {
  if (depth == 0) return *rc::gen::element<std::string>("n", "m", "n", "m", "1", "3", "8", "-2");
  const auto pattern =
      *rc::gen::element<std::string>("(A + B)", "(A - B)", "(A * B)", "(A // B)", "(A % B)",
                                     "cdiv(A, B)", "min(A, B)", "max(A, B)", "next_pow2(A)", "A");
  return replace_all(replace_all(pattern, "A", random_size(depth - 1)), "B",
                     random_size(depth - 1));
}

std::optional<Expr> unless_it_always_faults(const std::string& text) {
  try {
    return expression(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

expr::Values at(int64_t n, int64_t m) { return {{"n", n}, {"m", m}}; }

const Exprs& small_sizes() {
  static const Exprs conditions = expr::conjuncts(expression("0 <= n <= 20 and 1 <= m <= 12"));
  return conditions;
}

RC_GTEST_PROP(Search, FindsValuesExactlyWhereThereAreSome, ()) {
  const std::string comparison = *rc::gen::element<std::string>("==", "!=", "<", ">=");
  const std::optional<Expr> condition =
      unless_it_always_faults(random_size(2) + comparison + random_size(1));
  if (!condition) return;
  bool exists = false;
  for (int64_t n = 0; n <= 20; ++n) {
    for (int64_t m = 1; m <= 12; ++m) exists = exists || expr::holds_at(*condition, at(n, m));
  }
  Exprs conditions = small_sizes();
  conditions.push_back(*condition);
  const expr::Search search = expr::find_values(conditions, at(1, 1));
  RC_ASSERT(search.status == (exists ? Status::found : Status::impossible));
  if (exists) RC_ASSERT(expr::holds_at(expr::all_of(conditions), search.values));
}

TEST(Search, DecidesTypicalGuardsOverWideRanges) {
  const auto search_status = [](const std::string& text) {
    return expr::find_values(expr::conjuncts(expression("n >= 1 and m >= 1 and " + text)), at(1, 1))
        .status;
  };
  for (const char* text :
       {"n % 1000 == 0 and n % 7 == 3 and n > 10**9", "n * m == 1000003 and m > 1",
        "n % m != 0 and n > 2**30", "next_pow2(n) == 2**20 and n % 4096 == 1"}) {
    EXPECT_EQ(search_status(text), Status::found) << text;
  }
  for (const char* text : {"n > next_pow2(n)", "cdiv(n, 64) * 64 < n", "n // 2 != min(n // 2, n)",
                           "n % 64 == 0 and n % 16 != 0", "n == 1 and n * m - m != 0"}) {
    EXPECT_EQ(search_status(text), Status::impossible) << text;
  }
}

RC_GTEST_PROP(Bounds, HoldForAllSizesUpToThoseGiven, ()) {
  const std::optional<Expr> size = unless_it_always_faults(random_size(2));
  if (!size) return;
  const auto most = *rc::gen::inRange<int64_t>(0, 21);
  expr::Bounds bounds;
  try {
    bounds = expr::bounds_of(
        *size, {{"n", {Expr(), expression("n")}}, {"m", {Expr::integer(1), Expr::integer(12)}}},
        small_sizes());
  } catch (const expr::TypeError&) {
    return;  // a divisor that may be negative
  }
  for (int64_t n = 0; n <= most; ++n) {
    for (int64_t m = 1; m <= 12; ++m) {
      const expr::Evaluation actual = expr::evaluate(*size, at(n, m));
      if (!actual.fault.empty()) continue;
      RC_ASSERT(expr::evaluate(bounds.low, {{"n", most}}).value <= actual.value);
      RC_ASSERT(expr::evaluate(bounds.high, {{"n", most}}).value >= actual.value);
    }
  }
}

RC_GTEST_PROP(Workspace, TemporariesThatLiveTogetherNeverOverlapAtAnySize, ()) {
  Variant variant{"planned"};
  const auto count = *rc::gen::inRange<size_t>(1, 9);
  for (size_t i = 0; i < count; ++i) {
    variant.temporaries.push_back(
        {std::to_string(i), expression(*rc::gen::element<std::string>("n", "m", "n * m", "5"))});
  }
  std::map<std::string, std::pair<size_t, size_t>> lives;
  for (size_t step = 0; step < count; ++step) {
    const Expr to = (*rc::gen::elementOf(variant.temporaries)).address();
    const Expr from = (*rc::gen::elementOf(variant.temporaries)).address();
    variant.steps.emplace_back(Copy{to, from, Expr()});
    for (const Expr& used : {to, from})
      lives.try_emplace(used.text(), step, step).first->second.second = step;
  }
  plan_workspace(variant, at(100, 3));
  RC_ASSERT(variant.temporaries.size() == lives.size());

  const expr::Values sizes = at(*rc::gen::inRange(1, 200), *rc::gen::inRange(1, 200));
  std::vector<std::pair<int64_t, int64_t>> places;
  for (size_t i = 0; i < lives.size(); ++i) {
    int64_t start = 0;
    for (const size_t below : temporaries_below(variant.temporaries, i))
      start = std::max(start, places.at(below).second);
    const auto life = lives.at(variant.temporaries[i].name);
    for (size_t other = 0; other < i; ++other) {
      const auto other_life = lives.at(variant.temporaries[other].name);
      RC_ASSERT(life.second < other_life.first || other_life.second < life.first ||
                places[other].second <= start);
    }
    places.emplace_back(
        start,
        start + std::get<int64_t>(expr::evaluate(variant.temporaries[i].bytes, sizes).value));
  }
}

TEST(FunctionTable, EachMistakeIsNamed) {
  const std::string vector = "signature = \"x: fp32[n], k: i32\"\n";
  for (const auto& [lines, message] : std::vector<std::pair<std::string, std::string>>{
           {R"(signature = "x: *fp32")", "a tensor needs its sizes"},
           {R"(signature = "x: fp32[n")", "this bracket does not close"},
           {R"(signature = "x")", "`x` needs a type"},
           {R"(signature = "x: fp32[n] y: fp32[n]")", "or a comma"},
           {R"-(signature = "x: fp32[n, m] strides(1)")-", "`x` has 2 sizes, but 1 stride"},
           {R"(signature = "x: fp32[n / 2]")", "not an integer"},
           {R"(signature = "x: fp32[-1]")", "cannot be negative"},
           {R"(signature = "x: fp33[n]")", "unknown type `fp33`"},
           {R"(signature = "x: fp32[sm_count]")", "is a fact about the device"},
           {vector + R"(returns = "x: fp32[n]")", "`x` is declared twice"},
           {vector + R"(returns = "x")", "`x` is not a `mut` input"},
           {vector + R"(returns = "count: i32")", "only tensors can be returned"},
           {vector + R"(dims = { m = "1..4" })", "`m` is neither a dimension nor an integer"},
           {vector + R"(dims = { n = "4..1" })", "this range is empty"},
           {vector + R"(dims = { n = "-1..1" })", "cannot be less than 0"},
           {vector + "dims = { n = [2, 4] }\nexamples = [{ n = 3 }]", "this example is outside"},
           {vector + "examples = [{ k = 0.5 }]", "`k` is an integer"},
           {vector + "constants = { k = 1 }", "`k` is given twice"},
           {vector + R"(replace = { "a:b" = "y" })", "`y` is not in `signature`"},
           {vector + "dim = {}", "did you mean `dims`?"}}) {
    const std::string text =
        "[library]\nname = \"ops\"\ntargets = [\"sm_80\"]\n[function.f]\npython = \"a:f\"\n" +
        lines;
    const std::string report = report_of([&] { languages::read_manifest({"precast.toml", text}); });
    EXPECT_THAT(report, ::testing::HasSubstr(message));
    EXPECT_THAT(report, ::testing::StartsWith("precast.toml:"));
  }
}

}  // namespace
}  // namespace precast::testing

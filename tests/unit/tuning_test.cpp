#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "program/dependencies.hpp"
#include "program/workspace.hpp"
#include "tune/benchmark.hpp"
#include "tune/results/picks.hpp"

namespace precast {
namespace {

tune::Site site_of(const std::vector<int64_t>& rows,
                   const std::vector<std::vector<double>>& times) {
  tune::Site site{"matmul", "", "sm_90a", "H100", 132, "cold"};
  for (const int64_t count : rows) site.sizes.push_back({{"M", count}});
  for (const std::vector<double>& row : times) {
    site.candidates.push_back({{{"variant", std::to_string(site.candidates.size())}}});
    for (const double time : row)
      site.candidates.back().timings.push_back({time, 0, time > 0 ? "" : "it faults"});
  }
  return site;
}

std::vector<const tune::Candidate*> picked_at(const std::vector<tune::Pick>& picks, int64_t rows) {
  std::vector<const tune::Candidate*> found;
  for (const tune::Pick& pick : picks) {
    if (pick.condition({{"M", Expr::integer(rows)}}).is(true))
      found.push_back(pick.by_launch.at(""));
  }
  return found;
}

TEST(Tuning, TheFileIsReadAsWindowsSavesItAndNoFractionIsCutOff) {
  const std::string text = tune::results_text({site_of({1, 64}, {{2, 9}, {5, 0}})});
  const std::string saved = "\xEF\xBB\xBF" + replace_all(std::string(trim(text)), "\n", "\r\n");
  EXPECT_EQ(tune::results_text(tune::parse_results(saved, "")), text);
  EXPECT_THROW(tune::parse_results(replace_all(text, ":64", ":64.5"), ""), Error);
}

TEST(Tuning, OneNearlyBestSettingTakesThePlaceOfTwoBestOnes) {
  const tune::Results results{site_of({1, 2}, {{100, 150}, {150, 100}, {102, 102}})};
  const std::vector<tune::Pick> picks = tune::pick_settings(results, "matmul", "sm_90a");
  ASSERT_EQ(picks.size(), 1);
  EXPECT_EQ(picks[0].by_launch.at(""), &results[0].candidates[2]);
}

TEST(Tuning, SeveralGpusCountAlike) {
  tune::Results results{site_of({1}, {{10}, {12}, {30}}), site_of({1}, {{300}, {120}, {100}})};
  results[1].gpu = "H200";
  EXPECT_EQ(tune::pick_settings(results, "matmul", "sm_90a").at(0).by_launch.at(""),
            &results[0].candidates[1]);
}

RC_GTEST_PROP(Tuning, EveryCallHasOnePickAndMeasuredOnesAreWithinThreePercent, ()) {
  const std::vector<int64_t> rows{1, 3, 16, 40};
  const auto time =
      rc::gen::map(rc::gen::inRange(95, 130), [](int t) { return t < 100 ? 0.0 : t; });
  const auto times = *rc::gen::container<std::vector<std::vector<double>>>(
      5, rc::gen::container<std::vector<double>>(rows.size(), rc::gen::resize(100, time)));
  const tune::Results results = tune::parse_results(tune::results_text({site_of(rows, times)}), "");
  const std::vector<tune::Pick> picks = tune::pick_settings(results, "matmul", "sm_90a");
  for (int64_t count = -1; count < 50; ++count)
    RC_ASSERT(picked_at(picks, count).size() == size_t{1});
  for (size_t i = 0; i < rows.size(); ++i) {
    const double shipped = picked_at(picks, rows[i])[0]->timings[i].microseconds;
    for (const std::vector<double>& other : times)
      RC_ASSERT((other[i] == 0 || (shipped > 0 && shipped <= 1.03 * other[i])));
  }
}

TEST(Tuning, AFileCutAtAnyByteIsRefused) {
  const std::string text = tune::results_text({site_of({1, 2}, {{1, 0}, {2, 3}})});
  EXPECT_EQ(tune::results_text(tune::parse_results(text, "")), text);
  for (size_t length = 0; length + 1 < text.size(); ++length)
    EXPECT_THROW(tune::parse_results(text.substr(0, length), ""), Error);
}

// Runs copies between temporaries on the planned memory, in any order that their dependencies
// allow.
RC_GTEST_PROP(Branches, AnyAllowedOrderGivesTheSameResults, ()) {
  constexpr size_t count = 8;
  const int64_t bytes = *rc::gen::element<int64_t>(256, 64 << 20);
  Variant variant;
  Exprs buffers{Expr::of({.name = "input", .type = expr::Type::pointer})};
  std::vector<size_t> sources;
  for (size_t i = 0; i < count; ++i) {
    sources.push_back(*rc::gen::resize(100, rc::gen::inRange<size_t>(0, buffers.size())));
    variant.temporaries.push_back({"t" + std::to_string(i), Expr::integer(bytes)});
    buffers.push_back(variant.temporaries.back().address());
    variant.steps.emplace_back(Copy{buffers.back(), buffers[sources.back()], Expr::integer(bytes)});
  }
  plan_workspace(variant, {});
  std::map<std::string, int> levels{{"input", -1}};
  for (size_t i = 0; i < count; ++i) {
    int& level = levels[variant.temporaries[i].name];
    for (const size_t below : temporaries_below(variant.temporaries, i))
      level = std::max(level, levels[variant.temporaries[below].name] + 1);
  }

  const Ancestry ancestry = ancestry_of(variant, true);
  std::map<int, size_t> holder{{-1, 0}};
  for (std::set<size_t> done; done.size() < count;) {
    std::vector<size_t> ready;
    for (size_t i = 0; i < count; ++i) {
      const std::vector<size_t> parents = parents_of(ancestry, i);
      if (!done.contains(i) &&
          std::all_of(parents.begin(), parents.end(), [&](size_t p) { return done.contains(p); }))
        ready.push_back(i);
    }
    const size_t step = *rc::gen::elementOf(ready);
    RC_ASSERT(holder[levels[buffers[sources[step]].text()]] == sources[step]);
    holder[levels[buffers[step + 1].text()]] = step + 1;
    done.insert(step);
  }
}

TEST(BenchReport, KeepsItsJsonFormAndLeavesOutWhatWasNotMeasured) {
  const Json json = Json::parse(R"({
    "library": "ops", "gpu": "H100", "cache": "cold",
    "ceilings": {"bytes_per_second": 2e12, "flops_per_second": {"bf16": 6e14}},
    "results": [
      {"symbol": "ops_scale", "sizes": {"n": 1000},
       "precast": {"device_us": 4.0, "spread": 0.0, "call_us": 10.0},
       "original": {"device_us": 5.0, "spread": 0.5, "call_us": 30.0},
       "bytes": {"count": 4e6, "per_second": 1e12, "of_ceiling": 0.5}},
      {"symbol": "ops_fixed", "sizes": {},
       "precast": {"device_us": 2.0, "spread": 0.0, "call_us": 8.0}}]})");
  const auto report = messages::decode<tune::BenchReport>(json);
  EXPECT_EQ(to_text(messages::encode(report)), to_text(json));
  const std::vector<Strings> table = tune::benchmark_table(report);
  EXPECT_EQ(table.at(1), (Strings{"ops_scale", "n=1000", "4.0", "5.0 (1.25x)", "-", "10.0",
                                  "30.0 (3.00x)", "1000 (50%)", "-"}));
  EXPECT_EQ(table.at(2), (Strings{"ops_fixed", "", "2.0", "-", "-", "8.0", "-", "-", "-"}));
  // The slowest bar of a row has the chart's full width, and the others are in proportion.
  EXPECT_THAT(tune::benchmark_page(report),
              ::testing::AllOf(::testing::HasSubstr(R"(class="c0" x="130" y="0" width="232.0")"),
                               ::testing::HasSubstr(R"(class="c1" x="130" y="15" width="290.0")")));
}

}  // namespace
}  // namespace precast

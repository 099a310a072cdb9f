#include "check/entry_test.hpp"

#include <fmt/format.h>

#include <set>

#include "check/requests.hpp"
#include "languages/python_source.hpp"

namespace precast::check {
namespace {

using messages::check::CaseResult;

Diagnostic diagnostic_of(const EntryTest& test, const messages::Problem& problem,
                         const CaseReport& failed, const fs::path& project) {
  Diagnostic diagnostic{fmt::format("{}({}): {}", test.symbol, failed.call, problem.message),
                        languages::location_in_python(problem.place, project,
                                                      test.built.declared->table_name().location),
                        problem.hint, problem.details};
  if (problem.kind == messages::ProblemKind::unknown_name && diagnostic.hint.empty())
    diagnostic.hint = suggest(problem.name, problem.known);
  if (!failed.variant.empty())
    diagnostic.details += fmt::format("\nin variant {} for {}", failed.variant, test.target->name);
  return diagnostic;
}

ExitStatus status_of_problem(const messages::Problem& problem) {
  using Kind = messages::ProblemKind;
  if (problem.kind == Kind::missing_package) return ExitStatus::machine_lacks;
  return problem.kind == Kind::unknown_name || problem.kind == Kind::declaration
             ? ExitStatus::wrong_input
             : ExitStatus::failed;
}

struct Tally {
  std::vector<CaseReport> cases{};
  std::set<std::string> reached;
  std::map<size_t, std::string> obstacles;
  std::vector<Diagnostic> failures;
  ExitStatus status = ExitStatus::success;
  size_t ran = 0;
};

Tally tally_of(const EntryTest& test, const fs::path& project) {
  Tally tally{.reached = {}, .obstacles = test.plan.obstacles, .failures = {}};
  std::set<std::string> failed_variants;
  for (size_t i = 0; i < test.results.size(); ++i) {
    const CaseResult& result = test.results[i];
    const Case& planned = test.plan.cases[i];
    CaseReport& report = tally.cases.emplace_back(
        CaseReport{describe(*test.built.program, values_as_run(planned.values, result.scalars)),
                   result.variant.value_or(""), result.skipped.has_value()});
    if (result.skipped) {
      tally.obstacles.try_emplace(planned.variant, *result.skipped);
      continue;
    }
    ++tally.ran;
    tally.reached.insert(report.variant);
    tally.obstacles.try_emplace(
        planned.variant, result.problem ? "its cases failed before it ran"
                                        : "the values that `inputs` chose lead to another variant");
    if (!result.problem) continue;
    report.failure = result.problem->message;
    tally.status = std::max(tally.status, status_of_problem(*result.problem));
    constexpr size_t most_shown = 4;
    if (failed_variants.insert(report.variant).second && tally.failures.size() < most_shown)
      tally.failures.push_back(diagnostic_of(test, *result.problem, report, project));
  }
  return tally;
}

}  // namespace

EntryReport EntryTest::report(const build::Project& project, build::Outcomes& outcomes) const {
  const std::string label = display_path(project.manifest_path);
  const std::string name = fmt::format("{} for {}", symbol, target->name);
  const Tally tally = tally_of(*this, project.folder);

  std::vector<VariantReport> variants;
  std::map<std::string, Strings> missed;  // by reason
  size_t reached = 0;
  for (size_t i = 0; i < built.variants->size(); ++i) {
    const VariantOutline& variant = (*built.variants)[i];
    if (variant.is_refusal) continue;
    const bool is_reached = tally.reached.contains(variant.name);
    variants.push_back({variant.name});
    reached += is_reached ? 1 : 0;
    if (is_reached) continue;
    variants.back().obstacle = tally.obstacles.at(i);
    missed[tally.obstacles.at(i)].push_back(variant.name);
  }

  if (!tally.failures.empty()) {
    outcomes.guard(label, name, [&] { throw Error(tally.status, tally.failures); });
  } else if (tally.ran > 0) {
    std::string note = fmt::format("{}, {} of {}", count_of(tally.ran, "case"), reached,
                                   count_of(variants.size(), "variant"));
    if (plan.examples_left_out > 0)
      note += fmt::format("; {} too large", count_of(plan.examples_left_out, "example"));
    outcomes.add({.manifest = label, .name = name, .note = note});
  }
  for (const auto& [reason, names] : missed) {
    const bool is_whole = names.size() == variants.size() && tally.ran == 0;
    if (!tally.failures.empty() && reason.starts_with("its cases failed")) continue;
    outcomes.skip(label, is_whole ? name : name + ", in part",
                  is_whole ? reason : fmt::format("{}: {}", reason, join(names, ", ")));
  }
  return {label, symbol, target, tally.cases, variants};
}

}  // namespace precast::check

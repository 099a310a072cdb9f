#include "check/trial.hpp"

#include <fmt/format.h>

#include <set>

#include "check/requests.hpp"
#include "languages/python_source.hpp"

namespace precast::check {
namespace {

Diagnostic failure_of(const Trial& trial, const Json& result, const std::string& call,
                      const fs::path& project) {
  const Json& problem = result.at("failure");
  Diagnostic diagnostic{fmt::format("{}({}): {}", trial.symbol, call, problem.value("message", "")),
                        languages::location_in_python(
                            problem, project, trial.subject.declared->table_name().location),
                        problem.value("hint", ""), problem.value("details", "")};
  if (problem.contains("known") && diagnostic.hint.empty())
    diagnostic.hint = suggest(problem.value("name", ""), problem["known"]);
  if (result.contains("variant")) {
    diagnostic.details +=
        fmt::format("\nin variant {} for {}", result.value("variant", ""), trial.target->name);
  }
  return diagnostic;
}

ExitStatus status_of_problem(const Json& problem) {
  const std::string kind = problem.value("kind", "");
  if (kind == "missing_package") return ExitStatus::machine_lacks;
  return kind == "unknown_name" || kind == "declaration" ? ExitStatus::wrong_input
                                                         : ExitStatus::failed;
}

struct Tally {
  Json cases = Json::array();
  std::set<std::string> reached;
  std::map<size_t, std::string> obstacles;
  std::vector<Diagnostic> failures;
  ExitStatus status = ExitStatus::success;
  size_t ran = 0;
};

Tally tally_of(const Trial& trial, const fs::path& project) {
  Tally tally{.reached = {}, .obstacles = trial.plan.obstacles, .failures = {}};
  std::set<std::string> failed_variants;
  for (size_t i = 0; i < trial.results.size(); ++i) {
    const Json& result = trial.results[i];
    const Case& planned = trial.plan.cases[i];
    const std::string call =
        describe(*trial.subject.program, values_as_run(planned.values, result));
    const std::string variant = result.value("variant", "");
    tally.cases.push_back({{"call", call},
                           {"variant", variant},
                           {"ok", !result.contains("failure")},
                           {"skipped", result.contains("skipped")}});
    if (result.contains("skipped")) {
      tally.obstacles.try_emplace(planned.route, result["skipped"]);
      continue;
    }
    ++tally.ran;
    tally.reached.insert(variant);
    tally.obstacles.try_emplace(planned.route,
                                result.contains("failure")
                                    ? "its cases failed before it ran"
                                    : "the values that `inputs` chose lead to another variant");
    if (!result.contains("failure")) continue;
    tally.cases.back()["message"] = result["failure"].value("message", "");
    tally.status = std::max(tally.status, status_of_problem(result["failure"]));
    constexpr size_t most_shown = 4;
    if (failed_variants.insert(variant).second && tally.failures.size() < most_shown)
      tally.failures.push_back(failure_of(trial, result, call, project));
  }
  return tally;
}

}  // namespace

Json Trial::report(const build::Project& project, build::Outcomes& outcomes) const {
  const std::string label = display_path(project.manifest_path);
  const std::string name = fmt::format("{} for {}", symbol, target->name);
  const Tally tally = tally_of(*this, project.folder);

  Json variants = Json::array();
  std::map<std::string, Strings> missed;  // by reason
  size_t reached = 0;
  for (size_t i = 0; i < subject.routes->size(); ++i) {
    const Route& route = (*subject.routes)[i];
    if (route.is_refusal) continue;
    const bool is_reached = tally.reached.contains(route.name);
    variants.push_back({{"name", route.name}, {"reached", is_reached}});
    reached += is_reached ? 1 : 0;
    if (is_reached) continue;
    variants.back()["reason"] = tally.obstacles.at(i);
    missed[tally.obstacles.at(i)].push_back(route.name);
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
  return {{"manifest", label},
          {"symbol", symbol},
          {"target", target->name},
          {"cases", tally.cases},
          {"variants", variants}};
}

}  // namespace precast::check

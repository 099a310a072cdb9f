#include "testing/solution.hpp"

#include "frontend/python_source.hpp"

namespace precast::testing {
namespace {

Json rejection(Json failures) { return {{"ok", false}, {"failures", std::move(failures)}}; }

// The solution has a process of its own, so whatever ends the judge's is not its doing.
Json trouble_of_the_judge(Json error) {
  error.update({{"class", "environment"}, {"rule", error.at("kind")}});
  return rejection(Json::array({std::move(error)}));
}

}  // namespace

Verifier::Verifier(std::optional<DeviceKind> device)
    : device_(device),
      pool_(running_settings(worker::plain_settings(), device.value_or(DeviceKind::gpu))) {}

Json Verifier::verify(const VerifyOptions& options) {
  for (const fs::path& file : {options.task, options.solution}) {
    if (std::error_code ignored; fs::is_regular_file(file, ignored)) continue;
    throw wrong_input({}, "there is no file " + file.string(),
                      "name the task, which defines Model, and then the solution, with ModelNew");
  }
  const Json linted = pool_.ask({{"job", "lint"}, {"files", Json::array({options.solution})}});
  if (linted.contains("error")) return trouble_of_the_judge(linted["error"]);
  Json findings = linted.at("files").at(0).at("findings");
  for (Json& finding : findings) finding.update({{"class", "code"}, {"file", options.solution}});
  if (!findings.empty()) return rejection(std::move(findings));

  Json request{{"job", "verify"},
               {"runs_on", !device_                      ? "either"
                           : *device_ == DeviceKind::gpu ? "gpu"
                                                         : "cpu"},
               {"task", fs::absolute(options.task)},
               {"solution", fs::absolute(options.solution)},
               {"stand_in", frontend::target_json(*find_target({"sm_90a", {}}))},
               {"seconds", options.seconds},
               {"bytes", options.gibibytes * (1U << 30U)},
               {"tolerance", options.tolerance ? Json(*options.tolerance) : Json()}};
  Json verdict = pool_.ask(request);
  verdict.erase("inputs");
  return verdict.contains("error") ? trouble_of_the_judge(verdict["error"]) : verdict;
}

std::vector<Diagnostic> diagnostics_of(const Json& verdict) {
  std::vector<Diagnostic> all;
  for (const Json& problem : verdict.at("failures")) {
    const std::string where = problem.contains("case") ? problem.value("case", "") + ": " : "";
    all.push_back({where + problem.value("message", ""),
                   problem.value("line", 0) > 0
                       ? frontend::location_in_python(problem, fs::current_path(), {})
                       : Location{},
                   problem.value("hint", ""), problem.value("details", "")});
  }
  return all;
}

}  // namespace precast::testing

#include "check/solution.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"
#include "languages/python_source.hpp"

namespace precast::check {
namespace {

Json rejection(Json failures) { return {{"ok", false}, {"failures", std::move(failures)}}; }

// The solution has a process of its own, so whatever ends the judge's is not its doing.
Json trouble_of_the_judge(Json error) {
  error.update({{"class", "environment"}, {"rule", error.at("kind")}});
  return rejection(Json::array({std::move(error)}));
}

}  // namespace

bool is_ascend(const std::string& target) {
  // Those of the A2 and A3 series, which have the same limits.
  const std::string name = to_lower(target);
  if (name.starts_with("ascend910b") || name.starts_with("ascend910_93") || name == "ascend910c")
    return true;
  if (name.starts_with("ascend"))
    throw wrong_input({}, fmt::format("the limits of `{}` are not known", target),
                      "use ascend910b or ascend910_93");
  if (!name.empty()) (void)find_target(Text::standalone("--target", target));
  return false;
}

Verifier::Verifier(std::optional<DeviceKind> device)
    : device_(device),
      pool_(running_settings(worker::plain_settings(), device.value_or(DeviceKind::gpu))) {}

Json Verifier::verify(const VerifyOptions& options) {
  for (const fs::path& file : {options.task, options.solution}) {
    if (std::error_code ignored; fs::is_regular_file(file, ignored)) continue;
    throw wrong_input({}, "there is no file " + file.string(),
                      "name the task, which defines Model, and then the solution, with ModelNew");
  }
  const Json linted = pool_.ask({{"job", "lint"},
                                 {"runs_on", "cpu"},
                                 {"is_for_ascend", is_ascend(options.target)},
                                 {"files", Json::array({options.solution})}});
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
               {"stand_in", languages::encode_target(*find_target({"sm_90a", {}}))},
               {"seconds", options.seconds},
               {"bytes", options.gibibytes * (1U << 30U)},
               {"tolerance", options.tolerance ? Json(*options.tolerance) : Json()}};
  request["stand_in"]["is_for_ascend"] = is_ascend(options.target);
  if (is_ascend(options.target)) {
    request["runs_on"] = "cpu";
    if (const std::string python = environment_variable("PRECAST_ASCEND_PYTHON"); !python.empty())
      request["ascend_python"] = fs::absolute(python);
  }
  Json verdict = pool_.ask(request);
  verdict.erase("inputs");
  return verdict.contains("error") ? trouble_of_the_judge(verdict["error"]) : verdict;
}

ExitStatus status_of(const Json& verdict) {
  if (verdict.at("ok")) return ExitStatus::success;
  const Json& first = verdict.at("failures").at(0);
  if (first.at("rule") == "task") return ExitStatus::wrong_input;
  return first.at("class") == "code" ? ExitStatus::failed : ExitStatus::machine_lacks;
}

std::string summary_of(const Json& verdict) {
  const std::string speed =
      verdict.contains("speedup")
          ? fmt::format("; {:.2f}x the speed of eager PyTorch ({:.1f} us against {:.1f} us)",
                        verdict.value("speedup", 0.0), verdict.value("microseconds", 0.0),
                        verdict.value("eager_microseconds", 0.0))
      : verdict.contains("is_lowered_for_ascend")
          ? ", by Triton's interpreter; Triton-Ascend lowered the kernels to Linalg"
          : ", by Triton's interpreter; the kernels were not compiled";
  return fmt::format("{}, with {} launched in each, on {}{}", count_of(verdict.at("cases"), "case"),
                     count_of(verdict.at("launches"), "kernel"), verdict.value("gpu", "the CPU"),
                     speed);
}

std::vector<Diagnostic> diagnostics_of(const Json& verdict) {
  std::vector<Diagnostic> all;
  for (const Json& problem : verdict.at("failures")) {
    const std::string where = problem.contains("case") ? problem.value("case", "") + ": " : "";
    all.push_back({where + problem.value("message", ""),
                   problem.value("line", 0) > 0
                       ? languages::location_in_python(problem, fs::current_path(), {})
                       : Location{},
                   problem.value("hint", ""), problem.value("details", "")});
  }
  return all;
}

}  // namespace precast::check

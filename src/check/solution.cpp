#include "check/solution.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"
#include "languages/python_source.hpp"
#include "messages/lint.hpp"

namespace precast::check {
namespace {

using messages::verify::DeviceChoice;

// The solution has a process of its own, so it is not to blame if the job itself fails.
Verdict verdict_of_failed_job(const messages::Problem& problem) {
  Rejection failure{.rule = std::string(messages::name_of(problem.kind)),
                    .message = problem.message,
                    .failure_class = FailureClass::environment,
                    .place = problem.place,
                    .is_of_verifier = true};
  if (!problem.hint.empty()) failure.hint = problem.hint;
  if (problem.kind != messages::ProblemKind::crash) failure.details = problem.details;
  return {.failures = {failure}};
}

messages::verify::Request request_for(const VerifyOptions& options,
                                      std::optional<DeviceKind> device) {
  messages::verify::Request request{
      .task = fs::absolute(options.task),
      .solution = fs::absolute(options.solution),
      .device = DeviceChoice::gpu_if_present,
      .target = languages::encode_target(*find_target({"sm_90a", {}})),
      .is_for_ascend = is_ascend(options.target),
      .seconds = options.seconds,
      .memory_bytes = options.gibibytes * (1U << 30U),
      .tolerance = options.tolerance};
  if (device) request.device = *device == DeviceKind::gpu ? DeviceChoice::gpu : DeviceChoice::cpu;
  if (request.is_for_ascend) {
    request.device = DeviceChoice::cpu;
    if (const std::string python = environment_variable("PRECAST_ASCEND_PYTHON"); !python.empty())
      request.ascend_python = fs::absolute(python);
  }
  return request;
}

double speedup_of(const messages::verify::Speed& speed) {
  return speed.eager_microseconds / speed.microseconds;
}

Json failure_json(const Rejection& failure) {
  Json json{{"class", messages::name_of(failure.failure_class)},
            {"rule", failure.rule},
            {"message", failure.message}};
  if (const auto& place = failure.place) {
    json["file"] = place->file;
    if (place->line > 0) json.update({{"line", place->line}, {"column", place->column}});
  }
  if (!failure.case_label.empty()) json["case"] = failure.case_label;
  if (failure.hint) json["hint"] = *failure.hint;
  if (failure.details) json["details"] = *failure.details;
  if (!failure.name.empty()) json.update({{"name", failure.name}, {"known", failure.known}});
  if (failure.is_of_verifier) json["kind"] = failure.rule;
  return json;
}

}  // namespace

bool is_ascend(const std::string& target) {
  // These are the A2 and A3 series, which have the same limits.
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

Verdict Verifier::verify(const VerifyOptions& options) {
  for (const fs::path& file : {options.task, options.solution}) {
    if (std::error_code ignored; fs::is_regular_file(file, ignored)) continue;
    throw wrong_input({}, "there is no file " + file.string(),
                      "name the task, which defines Model, and then the solution, with ModelNew");
  }
  // With "torch" in its setup, linting uses the imports of the job that follows.
  const messages::lint::Request lint{{options.solution}, is_ascend(options.target)};
  const worker::Answer linted = pool_.ask(worker::make_request(lint, {"torch"}));
  if (linted.problem() != nullptr) return verdict_of_failed_job(*linted.problem());
  Verdict verdict;
  for (const auto& finding : linted.result<messages::lint::Report>().findings.at(0)) {
    verdict.failures.push_back(
        {.rule = finding.rule,
         .message = finding.message,
         .place = finding.place.value_or(messages::Place{options.solution, 0})});
  }
  if (!verdict.failures.empty()) return verdict;

  const worker::Answer answer = pool_.ask(worker::make_request(request_for(options, device_)));
  return answer.problem() != nullptr ? verdict_of_failed_job(*answer.problem())
                                     : answer.result<Verdict>();
}

ExitStatus status_of(const Verdict& verdict) {
  if (verdict.failures.empty()) return ExitStatus::success;
  const Rejection& first = verdict.failures.front();
  if (first.rule == "task") return ExitStatus::wrong_input;
  return first.failure_class == FailureClass::code ? ExitStatus::failed : ExitStatus::machine_lacks;
}

std::string summary_of(const Verdict& verdict) {
  std::string how = ", by Triton's interpreter; the kernels were not compiled";
  if (const auto& speed = verdict.speed) {
    how = fmt::format("; {:.2f}x the speed of eager PyTorch ({:.1f} us against {:.1f} us)",
                      speedup_of(*speed), speed->microseconds, speed->eager_microseconds);
  } else if (verdict.is_lowered_for_ascend) {
    how = ", by Triton's interpreter; Triton-Ascend lowered the kernels to Linalg";
  }
  return fmt::format(
      "{}, with {} launched in each, on {}{}", count_of(verdict.cases.value_or(0), "case"),
      count_of(verdict.launches.value_or(0), "kernel"), verdict.gpu.value_or("the CPU"), how);
}

std::vector<Diagnostic> diagnostics_of(const Verdict& verdict) {
  std::vector<Diagnostic> all;
  for (const Rejection& failure : verdict.failures) {
    const std::string inputs = failure.case_label.empty() ? "" : failure.case_label + ": ";
    const bool has_line = failure.place && failure.place->line > 0;
    all.push_back({inputs + failure.message,
                   has_line ? languages::location_in_python(failure.place, fs::current_path(), {})
                            : Location{},
                   failure.hint.value_or(""), failure.details.value_or("")});
  }
  return all;
}

Json json_of(const Verdict& verdict) {
  Json failures = Json::array();
  for (const Rejection& failure : verdict.failures) failures.push_back(failure_json(failure));
  Json json{{"ok", verdict.failures.empty()}, {"failures", std::move(failures)}};
  if (verdict.cases) json["cases"] = *verdict.cases;
  if (verdict.launches) json["launches"] = *verdict.launches;
  if (verdict.gpu) json["gpu"] = *verdict.gpu;
  if (verdict.is_lowered_for_ascend) json["is_lowered_for_ascend"] = true;
  if (const auto& speed = verdict.speed) {
    json.update({{"microseconds", speed->microseconds},
                 {"eager_microseconds", speed->eager_microseconds},
                 {"speedup", speedup_of(*speed)}});
  }
  return json;
}

}  // namespace precast::check

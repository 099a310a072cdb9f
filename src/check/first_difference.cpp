#include "check/first_difference.hpp"

#include <fmt/format.h>

#include "check/requests.hpp"

namespace precast::check {

std::optional<size_t> case_with_wrong_values(const EntryTest& test) {
  const manifest::FunctionSpec* method = test.built.declared->function;
  // A text model's reference runs one sequence at a time, so its modules see other tensors.
  if (method == nullptr || !method->model || method->model->generates_text ||
      !method->model->probe_sizes.empty() || method->test.reference) {
    return std::nullopt;
  }
  for (size_t i = 0; i < test.results.size(); ++i) {
    const std::optional<messages::Problem>& problem = test.results[i].problem;
    if (problem && problem->kind == messages::ProblemKind::values) return i;
  }
  return std::nullopt;
}

build::Project with_probes(const build::Project& project, const EntryTest& test,
                           size_t failed_case) {
  manifest::FunctionSpec method = *test.built.declared->function;
  method.model = std::make_shared<manifest::ModelSpec>(*method.model);
  method.model->probe_sizes = {2048, 1024};
  const std::string result = fmt::format(
      "module_samples: fp32[{}, {}]", method.model->probe_sizes[0], method.model->probe_sizes[1]);
  method.results = manifest::parse_arguments(Text::standalone("the probes", result));
  method.examples.clear();
  method.extents.clear();
  const expr::Values values =
      values_as_run(test.plan.cases[failed_case].values, test.results[failed_case].scalars);
  for (const Parameter& parameter : test.built.program->parameters) {
    if (parameter.type.expression_type() != expr::Type::integer || parameter.reading) continue;
    const int64_t size = std::get<int64_t>(values.at(parameter.name));
    method.extents.push_back({{parameter.name, method.name.location}, {size, size}});
  }
  build::Project copy = project;
  copy.manifest.kernels.clear();
  copy.manifest.bindings = {};
  copy.manifest.models = {method.model};
  copy.manifest.functions = {std::move(method)};
  copy.manifest.targets = {test.target};
  copy.has_all_targets = copy.uses_tuning_file = false;
  return copy;
}

std::string verdict_on_modules(const std::vector<messages::check::CaseResult>& results) {
  for (const messages::check::CaseResult& result : results) {
    if (result.problem && result.problem->kind == messages::ProblemKind::values)
      return result.problem->message;
    if (result.problem) return "its modules cannot be compared: " + result.problem->message;
    if (result.skipped) return "its modules cannot be compared: " + *result.skipped;
  }
  return "no module differs when the result of each is stored";
}

}  // namespace precast::check

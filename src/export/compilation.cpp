#include "export/compilation.hpp"

#include <fmt/format.h>

#include "program/checks.hpp"

namespace precast::exporter {

size_t CompileBatch::add(const KernelCall& call, std::string activity) {
  jobs_.push_back(call.kernel->compile_job(call.arguments));
  jobs_.back().activity = std::move(activity);
  kernels_.push_back(call.kernel);
  return jobs_.size() - 1;
}

void CompileBatch::run(worker::JobRunner& runner) {
  const std::vector<worker::Answer> answers = runner.run(jobs_);
  compiled_.resize(answers.size());
  std::vector<worker::Job> second_jobs;
  std::vector<size_t> origins;
  for (size_t i = 0; i < answers.size(); ++i) {
    compiled_[i].answer = answers[i];
    if (answers[i].problem() != nullptr) continue;
    if (std::optional<worker::Job> job = kernels_[i]->second_job(answers[i])) {
      job->activity = jobs_[i].activity;
      second_jobs.push_back(std::move(*job));
      origins.push_back(i);
    }
  }
  const std::vector<worker::Answer> second_answers = runner.run(second_jobs);
  for (size_t i = 0; i < origins.size(); ++i)
    compiled_[origins[i]].second_answer = second_answers[i];
}

bool CompileBatch::has_problem() const {
  return std::any_of(compiled_.begin(), compiled_.end(),
                     [](const languages::Compiled& each) { return each.problem() != nullptr; });
}

Exprs append_guarded(languages::Lowered& lowered, Variant& variant) {
  Exprs conditions;
  for (auto& [launch, assumptions] : lowered.parts) {
    conditions.insert(conditions.end(), assumptions.begin(), assumptions.end());
    variant.steps.emplace_back(std::move(launch));
  }
  return conditions;
}

void append_checked(languages::Lowered& lowered, const languages::Language& language,
                    Variant& variant) {
  for (auto& [launch, assumptions] : lowered.parts) {
    for (const Expr& assumption : assumptions) {
      if (assumption.op() == expr::Op::aligned && assumption[1].is(int64_t{16})) {
        launch.checks.push_back({.subject = subject_of("the address", assumption[0]),
                                 .value = assumption[0],
                                 .wants_multiple_of_16 = true});
      } else {
        const std::string what = fmt::format("the truth of what {} assumes", language.title);
        launch.checks.push_back(
            {subject_of(what, assumption), Expr::make(expr::Op::to_int, {assumption}), 1, 1});
      }
    }
    variant.steps.emplace_back(std::move(launch));
  }
}

Expr has_shared_memory(uint32_t bytes) {
  return Expr::make(expr::Op::greater_equal, {device_shared_memory(), Expr::integer(bytes)});
}

}  // namespace precast::exporter

#include "export/function/lowering.hpp"

#include <fmt/format.h>

#include <set>

#include "expr/reasoning.hpp"
#include "languages/cuda/jobs.hpp"
#include "languages/tilelang/launches.hpp"
#include "languages/triton/compilation.hpp"
#include "languages/triton/compile_error.hpp"
#include "program/workspace.hpp"

namespace precast::frontend::function {
namespace {

bool mentions_sm_count(const Variant& variant) {
  Exprs all = variant.guard;
  for (const Temporary& temporary : variant.temporaries) all.push_back(temporary.bytes);
  return std::any_of(all.begin(), all.end(), [](const Expr& e) {
    const std::vector<expr::Variable> variables = expr::variables_in(e);
    return std::any_of(variables.begin(), variables.end(),
                       [](const expr::Variable& v) { return v.name == device_sm_count().text(); });
  });
}

void check_writes(const triton::Compiled& compiled, const TracedLaunch& launch,
                  const Subject& subject, const Path& path) {
  for (const triton::Write& write : compiled.writes) {
    if (!write.actual->type.is_const) continue;
    Json place = *launch.step;
    const std::string name = place.at("name");
    const std::string& input = expr::base_of(write.actual->value).name;
    place.update(
        {{"kind", "refused"},
         {"message",
          fmt::format("`{}` writes to the input `{}` ({})", name, input, write.operation)},
         {"hint",
          fmt::format("if it is to be updated in place, declare it as `{}: mut ...`", input)}});
    throw subject.error(place, path.witness);
  }
}

worker::Job job_for(const Subject& subject, const Path& path, const TracedProgram& program) {
  cuda::check_target(subject.target(), subject.locate(*program.step));
  return {
      {{"job", "tilelang.lower"},
       {"source", reference_json(subject.spec().source)},
       {"target", target_json(subject.target())},
       {"needs", Json::array({"tilelang"})},
       {"trace", subject.trace_request(path.witness, path.choices)},
       {"call", program.step->at("index")}},
      fmt::format("compiling {} for {}", program.step->value("name", ""), subject.target().name)};
}

// Among the launches that the function's own Python makes. A generated kernel has no position, and
// needs none, since it has one configuration and is found by its text.
size_t position_of(const TracedLaunch& launch) { return launch.step->value("position", size_t{0}); }

worker::Job job_for(const Subject& subject, const Path& path, const TracedLaunch& launch) {
  Json request =
      triton::compile_request(launch.draft, subject.spec().source, subject.target(), true);
  request["needs"] = Json::array({"torch"});
  if (const Json& kernel = launch.step->at("kernel"); !kernel.is_null()) {
    request["kernel"] = kernel;
  } else {
    request.update({{"trace", subject.trace_request(path.witness, path.choices)},
                    {"launch", position_of(launch)}});
  }
  return {std::move(request), fmt::format("compiling {} for {}", launch.step->value("name", ""),
                                          subject.target().name)};
}

// Launches with equal keys have one binary. A kernel that another process cannot make from its
// description is known by the hash of that description.
std::string binary_key(const Subject& subject, const TracedLaunch& launch) {
  const Json& kernel = launch.step->at("kernel");
  return to_text(
      {triton::compile_request(launch.draft, subject.spec().source, subject.target(), true),
       kernel.is_null() ? launch.step->at("identity") : kernel});
}

// Calls `add(key, make_job)` for each launch and each TileLang program, in order.
template <typename Add>
void for_each_job(const Subject& subject, const Path& path, const Tier& tier, const Add& add) {
  for (const TracedStep& step : tier.trace.steps) {
    if (const auto* program = std::get_if<TracedProgram>(&step))
      add(to_text(program->step->at("index")), [&] { return job_for(subject, path, *program); });
    const auto* launch = std::get_if<TracedLaunch>(&step);
    if (launch == nullptr) continue;
    add(binary_key(subject, *launch), [&] { return job_for(subject, path, *launch); });
  }
}

}  // namespace

std::vector<worker::Job> jobs_of(const Subject& subject, const Path& path, const Tier& tier) {
  std::vector<worker::Job> jobs;
  for_each_job(subject, path, tier, [&](const std::string& /*key*/, const auto& make_job) {
    jobs.push_back(make_job());
  });
  return jobs;
}

// The answer for each launch and each TileLang program, one tier after another.
struct Lowering::Answers {
  const std::vector<worker::Answer>& by_job;
  std::vector<size_t>::const_iterator next_job;
  std::map<const Json*, triton::Binary> binaries{};

  const Json& take() { return *by_job.at(*next_job++); }
};

Lowering::Lowering(const Subject& subject, Path path) : subject_(&subject), path_(std::move(path)) {
  if (path_.trace->contains("rejection")) {
    refusal_.emplace(path_.trace->at("rejection"));
  } else {
    tiers_ = list_tiers(subject, path_, read_trace(subject, path_));
  }
}

bool Lowering::needs_an_empty_tensor() const {
  const std::vector<Parameter>& parameters = subject_->program().parameters;
  return std::any_of(parameters.begin(), parameters.end(), [&](const Parameter& parameter) {
    return parameter.is_dimension && path_.witness.at(parameter.name) == expr::Value(int64_t{0});
  });
}

bool Lowering::append_program(const TracedProgram& program, const Json& answer, Variant& variant,
                              uint32_t& shared_bytes) {
  if (answer.contains("error")) throw subject_->error(answer["error"], path_.witness);
  tilelang::Lowered lowered =
      tilelang::read_launches(answer, program.values, subject_->target(), variant);
  if (!lowered.excess.empty()) {
    launch_to_retry_.reset();
    refusal_.emplace(*program.step)
        .update({{"kind", "refused"},
                 {"message", fmt::format("`{}` does not fit: {}", program.step->value("name", ""),
                                         lowered.excess)}});
    return false;
  }
  tilelang::append_as_checked(lowered, variant);
  shared_bytes = std::max(shared_bytes, lowered.shared_bytes);
  return true;
}

void Lowering::request(std::vector<worker::Job>& jobs) {
  std::map<std::string, size_t> by_key;
  for (const Tier& tier : tiers_) {
    for_each_job(*subject_, path_, tier, [&](std::string key, const auto& make_job) {
      const auto [job, is_new] = by_key.try_emplace(std::move(key), jobs.size());
      if (is_new) jobs.push_back(make_job());
      job_indices_.push_back(job->second);
    });
  }
}

void Lowering::receive(const std::vector<worker::Answer>& answers, uint32_t least_shared) {
  Answers in_order{answers, job_indices_.begin()};
  for (const Tier& tier : tiers_) {
    std::optional<Variant> variant = lower(tier, in_order, least_shared);
    if (!variant) {
      variants_.clear();
      break;
    }
    variant->is_behind_hints = tier.conditions.empty() && tiers_.size() > 1;
    variants_.push_back(std::move(*variant));
  }
  if (launch_to_retry_) advance_equal_launches(*launch_to_retry_);
}

bool Lowering::has_next_config(const TracedLaunch& launch) const {
  const size_t position = position_of(launch);
  const size_t choice = path_.choices.contains(position) ? path_.choices.at(position) : 0;
  return choice + 1 < launch.step->at("config_count").get<size_t>();
}

void Lowering::advance_equal_launches(size_t retried) {
  std::set<size_t> positions;
  for (const Tier& tier : tiers_) {
    for (const TracedStep& step : tier.trace.steps) {
      const auto* launch = std::get_if<TracedLaunch>(&step);
      if (launch == nullptr) continue;
      if (position_of(*launch) != retried && has_next_config(*launch) &&
          binary_key(*subject_, *launch) == binary_to_replace_) {
        positions.insert(position_of(*launch));
      }
    }
  }
  for (const size_t position : positions) ++path_.choices[position];
}

bool Lowering::ask_for_next_config(const TracedLaunch& launch) {
  if (!has_next_config(launch)) return false;
  launch_to_retry_ = position_of(launch);
  binary_to_replace_ = binary_key(*subject_, launch);
  return true;
}

void Lowering::give_up(const TracedLaunch& launch, Json failure) {
  launch_to_retry_.reset();
  if (!ask_for_next_config(launch)) refusal_.emplace(std::move(failure));
}

std::optional<Variant> Lowering::lower(const Tier& tier, Answers& answers, uint32_t least_shared) {
  Variant variant{
      .name = tier.name, .guard = path_.conditions(), .temporaries = tier.trace.temporaries};
  uint32_t shared_bytes = 0;
  for (const TracedStep& step : tier.trace.steps) {
    if (const auto* fill = std::get_if<Fill>(&step)) variant.steps.emplace_back(*fill);
    if (const auto* copy = std::get_if<Copy>(&step)) variant.steps.emplace_back(*copy);
    const auto* program = std::get_if<TracedProgram>(&step);
    if (program != nullptr && !append_program(*program, answers.take(), variant, shared_bytes))
      return std::nullopt;
    const auto* launch = std::get_if<TracedLaunch>(&step);
    if (launch == nullptr) continue;
    const Json& answer = answers.take();
    const std::string name = launch->step->at("name");
    if (answer.contains("error")) {
      // A kernel may rule a configuration or a size out, and an empty tensor can make a block of 0.
      const Json error = triton::error_of_launch(answer["error"], *launch->step);
      const bool is_for_zero = error.at("kind") == "kernel" && needs_an_empty_tensor();
      if (!error.value("is_lasting", false) && !is_for_zero)
        throw subject_->error(error, path_.witness);
      give_up(*launch, error);
      return std::nullopt;
    }
    const triton::Binary& binary =
        answers.binaries.try_emplace(&answer, answer, subject_->target()).first->second;
    const triton::Compiled compiled =
        triton::append_launch(binary, launch->draft, launch->parameters, variant);
    check_writes(compiled, *launch, *subject_, path_);
    if (!compiled.excess.empty()) {
      Json place = *launch->step;
      place.update({{"kind", "refused"},
                    {"message", fmt::format("`{}` does not fit: {}", name, compiled.excess)}});
      give_up(*launch, place);
      return std::nullopt;
    }
    if (compiled.shared_bytes > least_shared && !launch_to_retry_) ask_for_next_config(*launch);
    shared_bytes = std::max(shared_bytes, compiled.shared_bytes);
  }

  plan_workspace(variant, typical_values());
  if (mentions_sm_count(variant) && contains(subject_->domain(), Subject::sm_count_limit())) {
    variant.guard.push_back(Subject::sm_count_limit());
  }
  if (shared_bytes > least_shared) {
    variant.guard.push_back(
        Expr::make(expr::Op::greater_equal, {device_shared_memory(), Expr::integer(shared_bytes)}));
  }
  for (const Exprs* conditions : {&tier.trace.assumptions, &tier.conditions}) {
    variant.guard.insert(variant.guard.end(), conditions->begin(), conditions->end());
  }
  return variant;
}

// An example's if there is one. A witness is usually too small to tell large buffers from others.
expr::Values Lowering::typical_values() const {
  for (const manifest::Example& example : subject_->spec().examples) {
    if (auto values = example_on_path(*subject_, example, path_)) return std::move(*values);
  }
  constexpr int64_t middling_size = 1024;
  Exprs known = path_.conditions();
  known.insert(known.end(), subject_->domain().begin(), subject_->domain().end());
  expr::Values values = path_.witness;
  for (const Parameter& parameter : subject_->program().parameters) {
    if (!parameter.is_dimension) continue;
    const expr::Range range = expr::range_under(Expr::of(parameter.variable()), known);
    values[parameter.name] = std::clamp(middling_size, range.low, range.high);
  }
  return values;
}

}  // namespace precast::frontend::function

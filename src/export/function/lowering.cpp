#include "export/function/lowering.hpp"

#include <fmt/format.h>

#include <set>

#include "base/match.hpp"
#include "expr/reasoning.hpp"
#include "program/workspace.hpp"

namespace precast::exporter::function {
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

messages::Problem refusal_at(const TracedKernel& traced, std::string message,
                             std::string hint = {}) {
  return {messages::ProblemKind::refused, std::move(message), std::move(hint), "",
          traced.step->place};
}

void check_writes(const languages::Lowered& lowered, const TracedKernel& traced,
                  const FunctionCase& function_case, const Path& path) {
  for (const languages::Lowered::Write& write : lowered.writes) {
    if (!write.argument->type.is_const) continue;
    const std::string& input = expr::base_of(write.argument->value).name;
    throw function_case.error(
        refusal_at(
            traced,
            fmt::format("`{}` writes to the input `{}` ({})", traced.step->name, input,
                        write.operation),
            fmt::format("if it is to be updated in place, declare it as `{}: mut ...`", input)),
        path.sample);
  }
}

std::string binary_key(const TracedKernel& traced) {
  return traced.call.kernel->binary_key(traced.call.arguments);
}

std::vector<const TracedKernel*> kernels_in(const std::vector<SpecializationLevel>& levels) {
  std::vector<const TracedKernel*> kernels;
  for (const SpecializationLevel& level : levels) {
    for (const TracedStep& step : level.trace.steps) {
      if (const auto* traced = std::get_if<TracedKernel>(&step)) kernels.push_back(traced);
    }
  }
  return kernels;
}

}  // namespace

Lowering::Lowering(const FunctionCase& function_case, Path path, HintSearch& search)
    : case_(&function_case), path_(std::move(path)), refusal_(path_.trace->rejection) {
  if (refusal_) return;
  levels_ = draft_levels(function_case, path_, read_steps(function_case, path_), search);
}

bool Lowering::needs_an_empty_tensor() const {
  const std::vector<Parameter>& parameters = case_->program().parameters;
  return std::any_of(parameters.begin(), parameters.end(), [&](const Parameter& parameter) {
    return parameter.is_dimension && path_.sample.at(parameter.name) == expr::Value(int64_t{0});
  });
}

void Lowering::request(const HintSearch& search, CompileBatch& batch) {
  levels_ = choose_levels(*case_, path_, std::move(levels_), search);
  std::map<std::string, size_t> by_key;
  for (const TracedKernel* traced : kernels_in(levels_)) {
    const auto [entry, is_new] = by_key.try_emplace(binary_key(*traced));
    if (is_new)
      entry->second = batch.add(traced->call, fmt::format("compiling {} for {}", traced->step->name,
                                                          case_->target().name));
    batch_indices_[traced] = entry->second;
  }
}

void Lowering::receive(const CompileBatch& batch, uint32_t least_shared) {
  for (const SpecializationLevel& level : levels_) {
    if (level.is_optional && !can_use(level, batch)) continue;
    std::optional<Variant> variant = lower(level, batch, least_shared);
    if (!variant) {
      variants_.clear();
      break;
    }
    variant->is_behind_hints = level.conditions.empty() && levels_.size() > 1;
    if (level.is_optional) {
      append_fallback(std::move(*variant), variants_);
    } else {
      variants_.push_back(std::move(*variant));
    }
  }
  if (launch_to_retry_) advance_equal_launches(*launch_to_retry_);
}

bool Lowering::can_use(const SpecializationLevel& level, const CompileBatch& batch) const {
  return std::all_of(level.trace.steps.begin(), level.trace.steps.end(), [&](const auto& step) {
    const auto* traced = std::get_if<TracedKernel>(&step);
    if (traced == nullptr) return true;
    const languages::Compiled& compiled = batch[batch_indices_.at(traced)];
    Variant unused;
    return compiled.problem() == nullptr &&
           traced->call.kernel->lower(compiled, traced->call.arguments, unused)
               .exceeded_limit.empty();
  });
}

bool Lowering::has_next_config(const TracedKernel& traced) const {
  const size_t position = traced.step->position;
  const size_t choice = path_.choices.contains(position) ? path_.choices.at(position) : 0;
  return choice + 1 < traced.step->config_count;
}

void Lowering::advance_equal_launches(size_t retried) {
  std::set<size_t> positions;
  for (const TracedKernel* traced : kernels_in(levels_)) {
    const size_t position = traced->step->position;
    if (position != retried && has_next_config(*traced) &&
        binary_key(*traced) == binary_to_replace_)
      positions.insert(position);
  }
  for (const size_t position : positions) ++path_.choices[position];
}

bool Lowering::ask_for_next_config(const TracedKernel& traced) {
  if (!has_next_config(traced)) return false;
  launch_to_retry_ = traced.step->position;
  binary_to_replace_ = binary_key(traced);
  return true;
}

void Lowering::give_up(const TracedKernel& traced, messages::Problem problem) {
  launch_to_retry_.reset();
  if (!ask_for_next_config(traced)) refusal_ = std::move(problem);
}

std::optional<uint32_t> Lowering::append_kernel(const TracedKernel& traced,
                                                const languages::Compiled& compiled,
                                                Variant& variant) {
  const auto& [kernel, arguments] = traced.call;
  if (compiled.problem() != nullptr) {
    // A kernel may reject a configuration or a size, and an empty tensor can give a block size of
    // 0.
    messages::Problem problem = kernel->explain(*compiled.problem());
    const bool is_for_zero =
        problem.kind == messages::ProblemKind::kernel && needs_an_empty_tensor();
    if (!problem.is_lasting && !is_for_zero) throw case_->error(problem, path_.sample);
    give_up(traced, std::move(problem));
    return std::nullopt;
  }
  languages::Lowered lowered = kernel->lower(compiled, arguments, variant);
  check_writes(lowered, traced, *case_, path_);
  if (!lowered.exceeded_limit.empty()) {
    give_up(traced, refusal_at(traced, fmt::format("`{}` does not fit: {}", traced.step->name,
                                                   lowered.exceeded_limit)));
    return std::nullopt;
  }
  append_checked(lowered, *traced.language, variant);
  if (traced.step->waits_first) std::get<Launch>(variant.steps.back()).waits_first = true;
  if (const auto& work = traced.step->work) {
    std::get<Launch>(variant.steps.back()).work = std::make_shared<KernelWork>(
        KernelWork{case_->read(work->bytes), case_->read(work->flops), work->lines});
  }
  return lowered.shared_bytes;
}

std::optional<Variant> Lowering::lower(const SpecializationLevel& level, const CompileBatch& batch,
                                       uint32_t least_shared) {
  Variant variant{
      .name = level.name, .guard = path_.conditions(), .temporaries = level.trace.temporaries};
  uint32_t shared_bytes = 0;
  for (const TracedStep& step : level.trace.steps) {
    bool fits = true;
    match(
        step, [&](const Fill& fill) { variant.steps.emplace_back(fill); },
        [&](const Copy& copy) { variant.steps.emplace_back(copy); },
        [&](const Call& call) { variant.steps.emplace_back(call); },
        [&](const TracedKernel& traced) {
          const std::optional<uint32_t> needed =
              append_kernel(traced, batch[batch_indices_.at(&traced)], variant);
          fits = needed.has_value();
          if (needed > least_shared && !launch_to_retry_ && !level.is_optional)
            ask_for_next_config(traced);
          shared_bytes = std::max(shared_bytes, needed.value_or(0));
        });
    if (!fits) return std::nullopt;
  }
  plan_workspace(variant, typical_values());
  if (mentions_sm_count(variant) && contains(case_->domain(), FunctionCase::sm_count_limit())) {
    variant.guard.push_back(FunctionCase::sm_count_limit());
  }
  if (shared_bytes > least_shared) variant.guard.push_back(has_shared_memory(shared_bytes));
  for (const Exprs* conditions : {&level.trace.assumptions, &level.conditions}) {
    variant.guard.insert(variant.guard.end(), conditions->begin(), conditions->end());
  }
  return variant;
}

// Prefers the values of an example. The path's sample is usually too small to show which buffers
// are large.
expr::Values Lowering::typical_values() const {
  for (const manifest::Example& example : case_->spec().examples) {
    if (auto values = example_on_path(*case_, example, path_)) return std::move(*values);
  }
  constexpr int64_t typical_size = 1024;
  Exprs known = path_.conditions();
  known.insert(known.end(), case_->domain().begin(), case_->domain().end());
  expr::Values values = path_.sample;
  for (const Parameter& parameter : case_->program().parameters) {
    if (!parameter.is_dimension) continue;
    const expr::Range range = expr::range_under(Expr::of(parameter.variable()), known);
    values[parameter.name] = std::clamp(typical_size, range.low, range.high);
  }
  return values;
}

}  // namespace precast::exporter::function

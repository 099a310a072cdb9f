#include "export/kernel/selection.hpp"

#include <fmt/format.h>

#include "expr/reasoning.hpp"

namespace precast::exporter {
namespace {

void check_writes(const languages::Lowered& lowered, const std::string& kernel) {
  for (const languages::Lowered::Write& write : lowered.writes) {
    if (!write.argument->type.is_const) continue;
    throw Error(ExitStatus::failed,
                {{fmt::format("kernel `{}` writes to `{}` ({}), which is declared `*const`", kernel,
                              write.name, write.operation),
                  write.argument->location, "remove `const`"}});
  }
}

void add_conditions(const Exprs& added, Exprs& conditions) {
  for (const Expr& condition : added) {
    if (!condition.is(true) && !contains(conditions, condition)) conditions.push_back(condition);
  }
}

}  // namespace

std::string Selection::activity(std::string_view verb) const {
  return fmt::format("{} {} for {}", verb, kernel_->entry->program.name, kernel_->target->name);
}

void Selection::advance(HintSearch& search, Diagnostics& warnings) {
  is_done_ = true;  // stays true if anything throws
  pending_.clear();
  while (pending_.empty() && next_configuration_ < configurations_.size()) {
    for (languages::GuardedCall& guarded : configurations_[next_configuration_++](warnings)) {
      if (request_->wants(guarded.conditions)) pending_.push_back({std::move(guarded)});
    }
  }
  for (const PendingCall& pending : pending_)
    request_hints(pending.guarded.call, activity("analysing"), search);
  is_done_ = pending_.empty();
}

void Selection::request(const HintSearch& search, CompileBatch& batch) {
  is_done_ = true;
  for (PendingCall& pending : pending_) {
    const KernelCall& call = pending.guarded.call;
    Exprs reach = pending.guarded.conditions;
    for (KernelLevel& level : list_levels(call, search)) {
      reach.push_back(expr::all_of(level.conditions));
      const bool is_wanted = request_->wants(reach);
      reach.back() = expr::negation(reach.back());
      if (!is_wanted) continue;
      const size_t index = batch.add({call.kernel, level.arguments}, activity("compiling"));
      pending.levels.emplace_back(std::move(level), index);
    }
  }
  is_done_ = false;
}

void Selection::receive(const CompileBatch& batch) {
  is_done_ = true;
  bool serves_every_call = true;
  for (const PendingCall& pending : std::exchange(pending_, {}))
    serves_every_call &= accept(pending, batch);
  is_done_ = serves_every_call;
}

bool Selection::accept(const PendingCall& pending, const CompileBatch& batch) {
  const auto& [conditions, call, fills] = pending.guarded;
  VariantGroup group{};
  add_conditions(conditions, group.conditions);
  uint32_t shared_bytes = 0;
  for (const auto& [level, index] : pending.levels) {
    const KernelCall hinted{call.kernel, level.arguments};
    Variant variant{.name = level.name,
                    .guard = level.conditions,
                    .is_behind_hints = !group.variants.empty(),
                    .steps = {fills.begin(), fills.end()}};
    if (level.is_optional) {
      if (lower_optional(hinted, batch[index], variant))
        append_fallback(std::move(variant), group.variants);
      continue;
    }
    const std::optional<uint32_t> needed = lower(hinted, batch[index], variant, group);
    if (!needed) return false;
    shared_bytes = std::max(shared_bytes, *needed);
    group.variants.push_back(std::move(variant));
  }
  const bool fits_everywhere = shared_bytes <= least_shared_;
  if (!fits_everywhere) add_conditions({has_shared_memory(shared_bytes)}, group.conditions);
  result_.groups.push_back(std::move(group));
  return fits_everywhere;
}

bool Selection::lower_optional(const KernelCall& call, const languages::Compiled& compiled,
                               Variant& variant) const {
  if (compiled.problem() != nullptr) return false;
  languages::Lowered lowered = call.kernel->lower(compiled, call.arguments, variant);
  check_writes(lowered, kernel_->entry->kernel->name.value);
  add_conditions(append_guarded(lowered, variant), variant.guard);
  if (lowered.shared_bytes > least_shared_)
    variant.guard.push_back(has_shared_memory(lowered.shared_bytes));
  return lowered.exceeded_limit.empty();
}

std::optional<uint32_t> Selection::lower(const KernelCall& call,
                                         const languages::Compiled& compiled, Variant& variant,
                                         VariantGroup& group) {
  const bool is_tuned = kernel_->spec->is_tuned;
  const bool is_candidate = configurations_.size() > 1 || is_tuned;
  if (compiled.problem() != nullptr) {
    // Skip a configuration that the kernel itself rejects, as Triton's autotuner does.
    const messages::Problem problem = call.kernel->explain(*compiled.problem());
    const bool has_no_alternative =
        !is_tuned && next_configuration_ == configurations_.size() && result_.groups.empty();
    if (!problem.is_lasting || !is_candidate || has_no_alternative)
      throw languages::error_from_worker(problem, kernel_->failure_context());
    result_.rejections.push_back({problem.message, is_candidate});
    return std::nullopt;
  }
  languages::Lowered lowered = call.kernel->lower(compiled, call.arguments, variant);
  check_writes(lowered, kernel_->entry->kernel->name.value);
  add_conditions(append_guarded(lowered, variant), group.conditions);
  if (lowered.exceeded_limit.empty()) return lowered.shared_bytes;
  result_.rejections.push_back(
      {is_candidate ? fmt::format("{} ({})", lowered.exceeded_limit, variant.settings())
                    : lowered.exceeded_limit,
       is_candidate});
  return std::nullopt;
}

}  // namespace precast::exporter

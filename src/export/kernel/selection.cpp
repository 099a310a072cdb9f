#include "export/kernel/selection.hpp"

#include <fmt/format.h>

namespace precast::exporter {
namespace {

using expr::Op;

// Adds the conditions under which the arguments' hints are true.
void add_hint_conditions(const languages::Arguments& arguments, Exprs& conditions) {
  for (const CallArgument& argument : arguments) {
    add_hint_conditions(argument.items, conditions);
    if (argument.kind != CallArgument::Kind::value || argument.hint == Hint::none ||
        argument.is_hint_certain)
      continue;
    const Expr& value = argument.value;
    const Expr sixteen = Expr::integer(16);
    const bool is_u64 = value.op() == Op::variable && value.variable().is_u64;
    Expr condition;
    if (argument.hint == Hint::one) {
      condition = Expr::make(Op::equal, {value, Expr::integer(1)});
    } else if (argument.type.is_pointer || is_u64) {
      condition = Expr::make(Op::aligned, {value, sixteen});
    } else {
      condition =
          Expr::make(Op::equal, {Expr::make(Op::modulo, {value, sixteen}), Expr::integer(0)});
    }
    if (!contains(conditions, condition)) conditions.push_back(condition);
  }
}

Exprs hint_conditions(const KernelCall& call) {
  Exprs conditions;
  add_hint_conditions(call.arguments, conditions);
  return conditions;
}

languages::Arguments with_certain_hints_only(languages::Arguments arguments) {
  for (CallArgument& argument : arguments) {
    if (!argument.is_hint_certain) argument.hint = Hint::none;
    argument.items = with_certain_hints_only(std::move(argument.items));
  }
  return arguments;
}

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

void Selection::request(CompileBatch& batch, Diagnostics& warnings) {
  is_done_ = true;  // stays true if anything throws
  pending_.clear();
  while (pending_.empty() && next_configuration_ < configurations_.size()) {
    for (languages::GuardedCall& guarded : configurations_[next_configuration_++](warnings)) {
      if (request_->wants(guarded.conditions)) pending_.push_back({std::move(guarded)});
    }
  }
  const std::string activity =
      fmt::format("compiling {} for {}", kernel_->entry->program.name, kernel_->target->name);
  for (PendingCall& pending : pending_) {
    const KernelCall& call = pending.guarded.call;
    const Expr hints = expr::all_of(hint_conditions(call));
    const Expr applies = expr::all_of(pending.guarded.conditions);
    if (!hints.is(true) && request_->wants({applies, hints}))
      pending.with_hints = batch.add(call, activity);
    if (hints.is(true) || request_->wants({applies, expr::negation(hints)}))
      pending.without_hints =
          batch.add({call.kernel, with_certain_hints_only(call.arguments)}, activity);
  }
  is_done_ = pending_.empty();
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
  for (const std::optional<size_t>& index : {pending.with_hints, pending.without_hints}) {
    if (!index) continue;
    Variant variant{.name = "",
                    .is_behind_hints = !group.variants.empty(),
                    .steps = {fills.begin(), fills.end()}};
    if (index == pending.with_hints) variant.guard = hint_conditions(call);
    const std::optional<uint32_t> needed = lower(call, batch[*index], variant, group);
    if (!needed) return false;
    shared_bytes = std::max(shared_bytes, *needed);
    group.variants.push_back(std::move(variant));
  }
  const bool fits_everywhere = shared_bytes <= least_shared_;
  if (!fits_everywhere) add_conditions({has_shared_memory(shared_bytes)}, group.conditions);
  result_.groups.push_back(std::move(group));
  return fits_everywhere;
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

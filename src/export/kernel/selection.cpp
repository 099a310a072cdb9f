#include "export/kernel/selection.hpp"

#include <fmt/format.h>

#include "expr/reasoning.hpp"
#include "languages/triton/compile_error.hpp"

namespace precast::frontend::triton {
namespace {

void check_writes(const Compiled& compiled, const std::string& kernel) {
  for (const Write& write : compiled.writes) {
    if (!write.actual->type.is_const) continue;
    throw Error(ExitStatus::failed,
                {{fmt::format("kernel `{}` writes to `{}` ({}), which is declared `*const`", kernel,
                              write.name, write.operation),
                  write.actual->location, "remove `const`"}});
  }
}

}  // namespace

std::vector<bool> Selection::forms_of(const Draft& draft) const {
  const Expr hints = expr::all_of(hint_conditions(draft));
  const Expr applies = expr::all_of(draft.conditions);
  std::vector<bool> forms;
  if (!hints.is(true) && request_->wants({applies, hints})) forms.push_back(true);
  if (hints.is(true) || request_->wants({applies, expr::negation(hints)})) forms.push_back(false);
  return forms;
}

void Selection::request(std::vector<worker::Job>& jobs, Diagnostics& warnings) {
  is_done_ = true;  // stays so if anything throws
  drafts_.clear();
  while (drafts_.empty() && next_candidate_ < candidates_.size()) {
    drafts_ = make_drafts(*call_, candidates_[next_candidate_++], *context_, warnings);
    std::erase_if(drafts_, [&](const Draft& draft) { return !request_->wants(draft.conditions); });
  }
  first_job_ = jobs.size();
  const std::string activity = fmt::format("compiling {} for {}", context_->entry->program.name,
                                           context_->failure.target->name);
  for (const Draft& draft : drafts_) {
    for (const bool uses_hints : forms_of(draft)) {
      jobs.push_back(
          {compile_request(draft, context_->recipe->source, *context_->failure.target, uses_hints),
           activity});
    }
  }
  is_done_ = drafts_.empty();
}

void Selection::receive(const std::vector<worker::Answer>& answers) {
  is_done_ = true;
  bool serves_every_call = true;
  size_t job = first_job_;
  for (const Draft& draft : drafts_) {
    serves_every_call &= settle(draft, std::span(answers).subspan(job, forms_of(draft).size()));
    job += forms_of(draft).size();
  }
  drafts_.clear();
  is_done_ = serves_every_call;
}

// Returns whether the draft runs on every device that takes this target.
bool Selection::settle(const Draft& draft, std::span<const worker::Answer> answers) {
  const bool is_tuned = context_->recipe->is_tuned;
  const bool is_candidate = candidates_.size() > 1 || is_tuned;
  Choice choice{draft.conditions, {}};
  uint32_t shared_bytes = 0;
  for (const worker::Answer& answer : answers) {
    if (answer->contains("error")) {
      // As the JIT's autotuner does, pass over a configuration that the kernel itself rules out.
      const Json error =
          error_of_kernel(answer->at("error"), context_->description->answer->at("definition"));
      const bool is_last_hope =
          !is_tuned && next_candidate_ == candidates_.size() && choices_.empty();
      if (!error.value("is_lasting", false) || !is_candidate || is_last_hope) {
        throw error_from_worker(error, context_->failure);
      }
      rejections_.push_back({error.at("message"), is_candidate});
      return false;
    }
    Variant variant{.name = "", .steps = {draft.fills.begin(), draft.fills.end()}};
    const Compiled compiled = append_launch(*answer, draft, context_->description->parameters,
                                            *context_->failure.target, variant);
    check_writes(compiled, context_->failure.name);
    if (!compiled.excess.empty()) {
      rejections_.push_back({is_candidate
                                 ? fmt::format("{} ({})", compiled.excess, variant.settings())
                                 : compiled.excess,
                             is_candidate});
      return false;
    }
    shared_bytes = std::max(shared_bytes, compiled.shared_bytes);
    choice.variants.push_back(std::move(variant));
  }
  if (forms_of(draft).front()) choice.variants[0].guard = hint_conditions(draft);
  if (choice.variants.size() == 2) choice.variants[1].is_behind_hints = true;
  const bool fits_everywhere = shared_bytes <= least_shared_;
  if (!fits_everywhere) {
    choice.conditions.push_back(
        Expr::make(expr::Op::greater_equal, {device_shared_memory(), Expr::integer(shared_bytes)}));
  }
  choices_.push_back(std::move(choice));
  return fits_everywhere;
}

}  // namespace precast::frontend::triton

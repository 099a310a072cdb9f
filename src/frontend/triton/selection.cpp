#include "frontend/triton/selection.hpp"

#include <fmt/format.h>

namespace precast::frontend::triton {
namespace {

size_t job_count(const Draft& draft) { return hint_conditions(draft).empty() ? 1 : 2; }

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

void Selection::request(std::vector<worker::Job>& jobs, Diagnostics& warnings) {
  is_done_ = true;  // stays so if anything throws
  drafts_.clear();
  while (drafts_.empty() && next_candidate_ < candidates_.size()) {
    drafts_ = make_drafts(*call_, candidates_[next_candidate_++], *context_, warnings);
  }
  first_job_ = jobs.size();
  const std::string activity = fmt::format("compiling {} for {}", context_->entry->program.name,
                                           context_->failure.target->name);
  for (const Draft& draft : drafts_) {
    if (job_count(draft) == 2)
      jobs.push_back(
          {compile_request(draft, context_->recipe->source, *context_->failure.target, true),
           activity});
    jobs.push_back(
        {compile_request(draft, context_->recipe->source, *context_->failure.target, false),
         activity});
  }
  is_done_ = drafts_.empty();
}

void Selection::receive(const std::vector<worker::Answer>& answers) {
  is_done_ = true;
  bool serves_every_call = true;
  size_t job = first_job_;
  for (const Draft& draft : drafts_) {
    serves_every_call &= settle(draft, std::span(answers).subspan(job, job_count(draft)));
    job += job_count(draft);
  }
  drafts_.clear();
  is_done_ = serves_every_call;
}

// Returns whether the draft runs on every device that takes this target.
bool Selection::settle(const Draft& draft, std::span<const worker::Answer> answers) {
  const bool is_candidate = candidates_.size() > 1;
  Choice choice{draft.conditions, {}};
  uint32_t shared_bytes = 0;
  for (const worker::Answer& answer : answers) {
    if (answer->contains("error")) {
      // As the JIT's autotuner does, pass over a configuration that the kernel itself rules out.
      const Json& error = answer->at("error");
      const bool is_last_hope = next_candidate_ == candidates_.size() && choices_.empty();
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
  if (choice.variants.size() == 2) {
    choice.variants[0].guard = hint_conditions(draft);
    choice.variants[1].is_behind_hints = true;
  }
  const bool fits_everywhere = shared_bytes <= least_shared_;
  if (!fits_everywhere) {
    choice.conditions.push_back(
        Expr::make(expr::Op::greater_equal, {device_shared_memory(), Expr::integer(shared_bytes)}));
  }
  choices_.push_back(std::move(choice));
  return fits_everywhere;
}

}  // namespace precast::frontend::triton

// Compiles one declared variant, for one case and target, taking its autotune configurations in
// turn until one is legal. Many selections advance together, so that the workers stay busy.
#pragma once

#include <vector>

#include "export/kernel/kernels.hpp"
#include "languages/triton/compilation.hpp"

namespace precast::frontend::triton {

class Selection {
 public:
  // Devices with as little as `least_shared` bytes may run this target's code.
  Selection(const Call& call, std::vector<Candidate> candidates, const DraftContext& context,
            uint32_t least_shared, const Request& request)
      : call_(&call),
        candidates_(std::move(candidates)),
        context_(&context),
        least_shared_(least_shared),
        request_(&request) {}

  [[nodiscard]] bool is_done() const { return is_done_; }
  // Appends the next candidate's jobs. Throws Error.
  void request(std::vector<worker::Job>& jobs, Diagnostics& warnings);
  // Takes the answers to all the jobs that `request` saw. Throws Error.
  void receive(const std::vector<worker::Answer>& answers);

  std::vector<Choice>& choices() { return choices_; }
  [[nodiscard]] const std::vector<Rejection>& rejections() const { return rejections_; }

 private:
  // With hints, without them, or both in that order.
  [[nodiscard]] std::vector<bool> forms_of(const Draft& draft) const;
  bool settle(const Draft& draft, std::span<const worker::Answer> answers);

  const Call* call_;
  std::vector<Candidate> candidates_;
  const DraftContext* context_;
  uint32_t least_shared_;
  const Request* request_;

  size_t next_candidate_ = 0;
  size_t first_job_ = 0;
  bool is_done_ = false;
  std::vector<Draft> drafts_;
  std::vector<Choice> choices_;
  std::vector<Rejection> rejections_;
};

}  // namespace precast::frontend::triton

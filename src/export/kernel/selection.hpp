// Compiles one VariantSpec, for one case and target. It tries the autotune configurations in turn,
// until one fits. Many selections advance together, so that the workers stay busy.
#pragma once

#include "export/compilation.hpp"
#include "export/kernel/kernels.hpp"
#include "export/kernel/levels.hpp"

namespace precast::exporter {

class Selection {
 public:
  // `least_shared` is the least shared memory, in bytes, of any device that may run this target's
  // code.
  Selection(const languages::DeclaredKernel& kernel, languages::Configurations configurations,
            uint32_t least_shared, const Request& request)
      : kernel_(&kernel),
        configurations_(std::move(configurations)),
        least_shared_(least_shared),
        request_(&request),
        result_{kernel.spec} {}

  [[nodiscard]] bool is_done() const { return is_done_; }
  // Moves to the next configuration, and asks about its calls' hints. Throws Error.
  void advance(HintSearch& search, Diagnostics& warnings);
  // Call this after the search has run. Throws Error.
  void request(const HintSearch& search, CompileBatch& batch);
  // Call this after the batch has run. Throws Error.
  void receive(const CompileBatch& batch);
  SpecResult take_result() { return std::move(result_); }

 private:
  struct PendingCall {
    languages::GuardedCall guarded;
    std::vector<std::pair<KernelLevel, size_t>> levels{};  // each with its index into the batch
  };

  [[nodiscard]] std::string activity(std::string_view verb) const;
  // Returns whether the call runs on every device that takes this target.
  bool accept(const PendingCall& pending, const CompileBatch& batch);
  // Adds the launches to the variant, and their assumptions to the group. Returns the shared memory
  // that they need, or nothing if the configuration is rejected.
  std::optional<uint32_t> lower(const KernelCall& call, const languages::Compiled& compiled,
                                Variant& variant, VariantGroup& group);
  // The same for an optional level. It returns whether the level can be used.
  bool lower_optional(const KernelCall& call, const languages::Compiled& compiled,
                      Variant& variant) const;

  const languages::DeclaredKernel* kernel_;
  languages::Configurations configurations_;
  uint32_t least_shared_;
  const Request* request_;
  size_t next_configuration_ = 0;
  bool is_done_ = false;
  std::vector<PendingCall> pending_;
  SpecResult result_;
};

}  // namespace precast::exporter

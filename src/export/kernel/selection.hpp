// Compiles one VariantSpec, for one case and target. It tries the autotune configurations in turn,
// until one fits. Many selections advance together, so that the workers stay busy.
#pragma once

#include "export/compilation.hpp"
#include "export/kernel/kernels.hpp"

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
  // Adds the next configuration's calls. Throws Error.
  void request(CompileBatch& batch, Diagnostics& warnings);
  // Call this after the batch has run. Throws Error.
  void receive(const CompileBatch& batch);
  SpecResult take_result() { return std::move(result_); }

 private:
  // A call is compiled with its hints, without them, or both in that order.
  struct PendingCall {
    languages::GuardedCall guarded;
    std::optional<size_t> with_hints{};  // an index into the batch
    std::optional<size_t> without_hints{};
  };

  // Returns whether the call runs on every device that takes this target.
  bool accept(const PendingCall& pending, const CompileBatch& batch);
  // Adds the launches to the variant, and their assumptions to the group. Returns the shared memory
  // that they need, or nothing if the configuration is rejected.
  std::optional<uint32_t> lower(const KernelCall& call, const languages::Compiled& compiled,
                                Variant& variant, VariantGroup& group);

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

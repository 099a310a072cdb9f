// Compiles one path's tiers into variants, or finds that it cannot be served as it was traced.
#pragma once

#include "export/function/levels.hpp"

namespace precast::frontend::function {

// One for each launch and each TileLang program of the tier, in order.
std::vector<worker::Job> jobs_of(const Subject& subject, const Path& path, const Tier& tier);

class Lowering {
 public:
  // Throws Error.
  Lowering(const Subject& subject, Path path);

  void request(std::vector<worker::Job>& jobs);
  // Takes the answers to all the jobs that `request` saw. Devices with as little as `least_shared`
  // bytes may run this target's code. Throws Error.
  void receive(const std::vector<worker::Answer>& answers, uint32_t least_shared);

  [[nodiscard]] const Path& path() const { return path_; }
  // Each is named for its tier alone. There are none if the path is refused or has to be retried.
  std::vector<Variant>& variants() { return variants_; }
  // A launch whose next configuration is needed, for all devices or for the smaller ones. In
  // `path`, the other launches of the same binary have already moved on to theirs.
  [[nodiscard]] const std::optional<size_t>& launch_to_retry() const { return launch_to_retry_; }
  // Why calls on this path return 1002, in a worker's form: Python raises, or nothing fits.
  [[nodiscard]] const std::optional<Json>& refusal() const { return refusal_; }
  [[nodiscard]] bool needs_an_empty_tensor() const;

 private:
  struct Answers;

  std::optional<Variant> lower(const Tier& tier, Answers& answers, uint32_t least_shared);
  // Returns whether it fits the target.
  bool append_program(const TracedProgram& program, const Json& answer, Variant& variant,
                      uint32_t& shared_bytes);
  [[nodiscard]] bool has_next_config(const TracedLaunch& launch) const;
  // Otherwise the function would be traced again for each of them.
  void advance_equal_launches(size_t retried);
  // Returns whether there is another configuration.
  bool ask_for_next_config(const TracedLaunch& launch);
  void give_up(const TracedLaunch& launch, Json failure);
  [[nodiscard]] expr::Values typical_values() const;

  const Subject* subject_;
  Path path_;
  std::vector<Tier> tiers_;
  std::vector<size_t> job_indices_;  // launches that need the same binary share a job
  std::vector<Variant> variants_;
  std::optional<size_t> launch_to_retry_;
  std::string binary_to_replace_;  // the key of that launch
  std::optional<Json> refusal_;
};

}  // namespace precast::frontend::function

// Checks the candidates for one launch against each other, and times those that are right.
#pragma once

#include "tune/case_buffers.hpp"

namespace precast::tune {

class CandidateTimer {
 public:
  CandidateTimer(Gpu& gpu, Launcher& launcher, bool is_cold);

  // Fills in `timings`, which has an entry for each candidate. It skips those that are already
  // marked as dropped. Afterwards the buffers hold the outputs of a correct candidate. Returns
  // false if there is none.
  bool time_launch(CaseBuffers& buffers, const planned::LaunchCandidates& launch, double tolerance,
                   std::vector<planned::Timing>& timings);

  // After a GpuFault, this is the index of the candidate that caused it, if one did.
  [[nodiscard]] std::optional<size_t> running_candidate() const { return running_; }

 private:
  struct ReadyCandidate {
    size_t index;
    Work work;
    std::vector<double> samples{};
  };

  std::vector<ReadyCandidate> keep_correct(CaseBuffers& buffers,
                                           const std::vector<planned::Candidate>& candidates,
                                           double tolerance, std::vector<planned::Timing>& timings);
  void take_samples(const CaseBuffers& buffers, ReadyCandidate& candidate, size_t count);

  Gpu& gpu_;
  Launcher& launcher_;
  bool is_cold_;
  size_t eviction_bytes_;
  uint64_t eviction_;  // filling this buffer evicts everything else from the L2 cache
  std::optional<size_t> running_;
};

}  // namespace precast::tune

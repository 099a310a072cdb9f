// Times the entrants of one stage against each other.
#pragma once

#include "tune/results/results.hpp"
#include "tune/workbench.hpp"

namespace precast::tune {

class Race {
 public:
  Race(Gpu& gpu, bool is_cold);

  // Those with a reason in `timings` stay out. It leaves the arena as a right entrant does, and
  // returns false if there is none. On a GpuFault, `running` is the one to blame.
  bool run(Arena& arena, const Json& stage, double tolerance, std::vector<tune::Timing>& timings);

  std::optional<size_t> running;

 private:
  struct Runner {
    size_t index;
    Work work;
    std::vector<double> samples{};
  };

  std::vector<Runner> qualify(Arena& arena, const Json& entrants, double tolerance,
                              std::vector<tune::Timing>& timings);
  void take_samples(const Arena& arena, Runner& runner, size_t count);

  Gpu& gpu_;
  bool is_cold_;
  size_t eviction_bytes_;
  uint64_t eviction_;
};

}  // namespace precast::tune

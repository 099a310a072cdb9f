// Runs a bundle's contests. The GPU is used in a fork, which is started anew after each fault, and
// all that is found goes into a journal at once. So an interrupted run resumes.
#pragma once

#include "base/console.hpp"
#include "program/target.hpp"
#include "tune/results/results.hpp"

namespace precast::tune {

struct RaceOptions {
  bool is_cold = true;
  double seconds = 10;  // that a candidate may run for
};

// The one that device 0 would take. Throws Error.
const Target* target_of_gpu(const Targets& targets);

// A contest that no candidate can finish is left out, and added to `problems`. Throws Error.
tune::Results run_tournament(const fs::path& bundle, const RaceOptions& options, Console& console,
                             Diagnostics& problems);

// Once the results are safe.
void forget_progress(const fs::path& bundle);

}  // namespace precast::tune

// Measures the cases of a bundle. A process cannot use the GPU again after a fault, so the work is
// done in a fork, and a new fork continues from the journal after each fault.
#pragma once

#include "base/console.hpp"
#include "program/target.hpp"
#include "tune/results/results.hpp"

namespace precast::tune {

struct TimingOptions {
  bool is_cold = true;
  double seconds = 10;  // a candidate that runs for longer has hung
};

// The target whose code device 0 would run. Throws Error.
const Target* target_of_gpu(const Targets& targets);

// A case that no candidate can finish is left out, and added to `problems`. Throws Error.
Results measure_bundle(const fs::path& bundle, const TimingOptions& options, Console& console,
                       Diagnostics& problems);

}  // namespace precast::tune

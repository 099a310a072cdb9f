#pragma once

#include <deque>

#include "base/console.hpp"
#include "check/trial.hpp"
#include "worker/pool.hpp"

namespace precast::check {

// Gives every case its result, with up to `batch` of them in one process. A case that takes its
// process down fails alone.
void run_trials(std::deque<Trial>& trials, size_t batch, worker::Pool& pool, Console& console);

}  // namespace precast::check

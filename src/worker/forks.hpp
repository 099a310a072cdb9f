// Runs parts of the tool side by side. They are forks, since the tool keeps to one thread.
#pragma once

#include <functional>

#include "worker/executor.hpp"

namespace precast::worker {

// Calls `work` with each index in a fork, and `receive` here. If `work` throws, dies or hangs, the
// reply is a `Reply` with a problem.
void run_in_forks(size_t count, const Settings& settings, const std::function<Json(size_t)>& work,
                  const std::function<void(size_t, Json)>& receive);

}  // namespace precast::worker

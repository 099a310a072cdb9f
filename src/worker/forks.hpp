// Runs parts of the tool side by side. It uses forks, because the tool has only one thread.
#pragma once

#include <functional>

#include "worker/executor.hpp"

namespace precast::worker {

// Calls `work` with each index in a fork, and `receive` here. If `work` throws, dies or hangs, the
// reply has a problem.
void run_in_forks(size_t count, const Settings& settings, const std::function<Reply(size_t)>& work,
                  const std::function<void(size_t, Reply)>& receive);

}  // namespace precast::worker

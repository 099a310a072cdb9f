// Runs parts of the tool side by side. They are forks, since the tool keeps to one thread.
#pragma once

#include <functional>

#include "base/json.hpp"

namespace precast::worker {

// Calls `work` with each index in a fork, and `receive` here. If `work` throws or dies, the reply
// has an "error" in a worker's form.
void run_in_forks(size_t count, size_t most_at_once, const std::function<Json(size_t)>& work,
                  const std::function<void(size_t, Json)>& receive);

}  // namespace precast::worker

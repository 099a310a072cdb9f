#pragma once

#include <deque>

#include "base/console.hpp"
#include "check/entry_test.hpp"
#include "worker/pool.hpp"

namespace precast::check {

// Runs every case, with up to `batch_size` of them in one process. If a process crashes, its cases
// run again one by one, so only the case that crashes fails.
void run_tests(std::deque<EntryTest>& tests, size_t batch_size, worker::Pool& pool,
               Console& console);

}  // namespace precast::check

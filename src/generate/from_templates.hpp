// Writes a task's solution with the compiler.
#pragma once

#include "generate/options.hpp"
#include "worker/jobs.hpp"

namespace precast::generate {

worker::Job trace_job(const fs::path& task);

// The whole file, from the answer to that job. Throws Error.
std::string solution_text(const fs::path& task, const worker::Answer& trace, const Options& options,
                          worker::JobRunner& runner, Console& console);

}  // namespace precast::generate

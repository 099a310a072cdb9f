#pragma once

#include "worker/executor.hpp"

namespace precast::worker {

// PRECAST_PYTHON, else the Python of the virtual environment that holds the tool, else the one in
// PATH. Throws Error.
fs::path find_python();

// The same, but empty if there is none.
std::string python_or_empty();

// The interpreter's path, and the variables that decide which packages a worker gets. This does not
// start Python, and also works where there is none.
Environment python_identity();

// The variables of this process that a worker, or the interpreter that starts it, may read.
Environment worker_environment();

}  // namespace precast::worker

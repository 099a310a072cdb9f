// For `fuse = true`: replaces a trace's PyTorch operations by kernels from the tile library.
#pragma once

#include "export/function/exploration.hpp"

namespace precast::exporter::function {

// Throws Error.
void expand_tiles(const FunctionCase& function_case, Path& path, worker::JobRunner& runner);

}  // namespace precast::exporter::function

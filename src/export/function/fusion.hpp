// For `fuse = true`: puts kernels from the tile library in the place of a trace's PyTorch
// operations.
#pragma once

#include "export/function/exploration.hpp"

namespace precast::exporter::function {

// Throws Error.
void expand_tiles(const FunctionCase& function_case, Path& path, worker::JobRunner& runner);

}  // namespace precast::exporter::function

// For `fuse = true`: replaces a trace's PyTorch operations by generated kernels.
#pragma once

#include "compiler/graph/graph.hpp"
#include "export/function/exploration.hpp"

namespace precast::exporter::function {

compiler::Graph graph_of(const FunctionCase& function_case, const Path& path);

// Throws Error.
void expand_tiles(const FunctionCase& function_case, Path& path, worker::JobRunner& runner);

}  // namespace precast::exporter::function

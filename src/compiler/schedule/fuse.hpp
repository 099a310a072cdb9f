// Decides which operations share a kernel.
#pragma once

#include "compiler/graph/graph.hpp"
#include "compiler/loops/nest.hpp"

namespace precast::compiler {

// Returns one nest for each kernel and each foreign step, in the order in which they run.
std::vector<Nest> fuse(Graph& graph);

}  // namespace precast::compiler

// Lowers a graph, and computes the results of pointwise operations again where they are read.
//
// A view is only index arithmetic, so this works through any view, and through gathers.
#pragma once

#include "compiler/graph/graph.hpp"
#include "compiler/loops/nest.hpp"

namespace precast::compiler {

// Returns a nest for each node. Some of them store results that no other nest reads any more.
std::vector<Nest> lower_and_inline(Graph& graph);

}  // namespace precast::compiler

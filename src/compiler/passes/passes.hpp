// The passes that simplify a graph before it is turned into loops. Each takes linear time.
#pragma once

#include "compiler/graph/graph.hpp"

namespace precast::compiler {

// Where an operation overwrites all of a temporary, the earlier content gets a storage of its own.
// So `x += y` fuses as `x = x + y` does.
void separate_versions(Graph& graph);

// Where two operations compute the same temporary, the second one's readers read the first.
void share_equal_nodes(Graph& graph);

// Removes the operations whose results are never read.
void remove_dead_code(Graph& graph);

}  // namespace precast::compiler

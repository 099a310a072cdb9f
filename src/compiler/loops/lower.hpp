// Turns each node of a graph into a loop nest.
#pragma once

#include "compiler/graph/graph.hpp"
#include "compiler/loops/nest.hpp"

namespace precast::compiler {

// A matmul or a convolution is a plain reduction if tensor cores lack its type, or would be nearly
// idle.
Nest::Kind kind_of(const Node& node);

// The nest loads each of the node's operands from memory.
Nest lower(Graph& graph, size_t node);

}  // namespace precast::compiler

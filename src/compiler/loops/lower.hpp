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

// This many queries fit in the smallest tile of an attention.
inline constexpr int64_t few_queries = 16;
// Whether few queries read the same keys along this axis of the batch, and so can share a tile.
bool shares_keys_along(const Node& attention, size_t axis);

}  // namespace precast::compiler

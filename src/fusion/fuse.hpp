// The second pass. It joins operations into groups that pass values in registers, and narrows each
// one's candidates to those that fit a loop nest together with the others'.
#pragma once

#include "fusion/graph.hpp"

namespace precast::fusion {

void fuse(Graph& graph);

// The nests that every member has a candidate for.
Strings common_nests(const Graph& graph, const Group& group);

}  // namespace precast::fusion

// The second pass. It joins operations into groups that pass values in registers, and narrows each
// one's candidates to those that fit a loop nest together with the others'.
#pragma once

#include "fusion/graph.hpp"

namespace precast::fusion {

void fuse(Graph& graph);

// The kinds of loop nest for which every member has a candidate.
Strings common_nests(const Graph& graph, const Group& group);

}  // namespace precast::fusion

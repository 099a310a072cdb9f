// Finds independent nests that can share one launch, in which each has its own thread blocks.
//
// These are siblings that read one operand, such as the projections of queries, keys and values,
// and small pointwise nests, which take less time than their launches do.
#pragma once

#include "compiler/schedule/tiling.hpp"

namespace precast::compiler {

// `tiles` has nothing for an opaque nest. Returns the nests of each launch, in the launches' order.
std::vector<std::vector<size_t>> join_launches(const std::vector<const Nest*>& nests,
                                               const std::vector<std::optional<Tiled>>& tiles,
                                               const Graph& graph, const TileTarget& target);

}  // namespace precast::compiler

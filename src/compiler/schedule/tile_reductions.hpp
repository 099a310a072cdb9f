// Fuses a reduction into the product or convolution before it, so that the product is never stored.
//
// That works if the terms of each result lie in one tile, as for a small pooling window or a
// softmax over a few channels.
#pragma once

#include "compiler/loops/nest.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {

// The nests are in the order in which they run.
void reduce_in_tiles(std::vector<Nest>& nests, const Graph& graph, const Chip& chip);

}  // namespace precast::compiler

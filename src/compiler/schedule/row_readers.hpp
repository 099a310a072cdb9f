// A pointwise nest that needs two results of a reduction together cannot be that reduction's
// epilogue. RoPE does so with a product of a matrix and a vector, and so does a gate with the two
// halves of one. Such a reader computes its own rows of the reduction instead.
#pragma once

#include "compiler/loops/nest.hpp"

namespace precast::compiler {

// It does so only where that adds no work.
void reduce_in_readers(std::vector<Nest>& nests, const Graph& graph);

}  // namespace precast::compiler

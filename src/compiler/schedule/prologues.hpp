// A norm of one row is too little work for a launch. So each thread block of a reduction that reads
// it, such as a product with that row, computes the norm again.
#pragma once

#include "compiler/loops/nest.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {

void repeat_in_prologues(std::vector<Nest>& nests, const Graph& graph, const Chip& chip);

}  // namespace precast::compiler

// Counts the least work that a kernel must do, for comparing its time with the GPU's ceilings.
#pragma once

#include "compiler/graph/graph.hpp"
#include "compiler/loops/nest.hpp"

namespace precast::compiler {

messages::trace::Work work_of(const std::vector<const Nest*>& nests, const Graph& graph);

}  // namespace precast::compiler

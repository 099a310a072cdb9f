// Decides which operations share a kernel.
#pragma once

#include <set>

#include "compiler/graph/graph.hpp"
#include "compiler/loops/nest.hpp"

namespace precast::compiler {

// The storages that a nest uses.
struct Effects {
  std::set<size_t> reads;
  std::set<size_t> writes;
};
Effects effects_of(const Nest& nest, const Graph& graph);

// Returns one nest for each kernel and each foreign step, in the order in which they run.
std::vector<Nest> fuse(Graph& graph);

}  // namespace precast::compiler

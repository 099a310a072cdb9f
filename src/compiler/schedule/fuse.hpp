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

// Removes the stores that nothing reads afterwards, and the nests that are then empty.
void remove_dead_stores(std::vector<Nest>& nests, const Graph& graph);

// By storage, the positions of the nests that use it, in order.
struct StorageUses {
  StorageUses(const std::vector<Nest>& nests, const Graph& graph);
  // Whether a nest from `first` to `last`, both included, writes one of the storages.
  [[nodiscard]] bool is_any_written(const std::set<size_t>& storages, size_t first,
                                    size_t last) const;

  std::vector<std::vector<size_t>> readers;
  std::vector<std::vector<size_t>> writers;
};

}  // namespace precast::compiler

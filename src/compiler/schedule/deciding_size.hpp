// Finds the size on which the best kernels for a graph depend most.
#pragma once

#include "compiler/graph/graph.hpp"

namespace precast::compiler {

struct DecidingSize {
  expr::Expr formula{};
  std::vector<int64_t>
      limits{};  // a size above one of these wants other kernels; in ascending order
};

// It is a size of the operation with the most work. There are no limits if no size varies widely.
DecidingSize deciding_size(const Graph& graph);

}  // namespace precast::compiler

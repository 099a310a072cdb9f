// Moves the work that depends on a model's weights alone out of a call, so that it is done once,
// when the model is opened.
//
// A result is kept only if it is no larger than what it is computed from. So a quantised weight is
// kept, and what unpacks it stays in the call.
#pragma once

#include "compiler/graph/graph.hpp"

namespace precast::compiler {

// Operations on some weights, which give some prepared weights.
struct Preparation {
  std::vector<messages::trace::Step> steps;
  // A prepared weight has no names. Its path is a digest of how it is computed.
  std::vector<messages::trace::Storage> storages;
};

// The results become constant storages of the graph. `is_prepared` says whether an earlier
// Preparation already gives the weight of some path.
std::vector<Preparation> prepare_weights(
    Graph& graph, const std::function<bool(const std::string& path)>& is_prepared);

}  // namespace precast::compiler

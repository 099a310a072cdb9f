// Expand: tiles each nest by its first template, and writes the kernels.
#pragma once

#include "compiler/groups.hpp"

namespace precast::compiler {

// It leaves each node of a group with one template.
std::vector<Launch> expand(std::vector<Group>& groups, Graph& graph, const Options& options);

}  // namespace precast::compiler

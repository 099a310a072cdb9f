// Writes the kernels of tiled nests.
#pragma once

#include "compiler/codegen/library.hpp"

namespace precast::compiler {

Kernel write_triton(Source& source, const Library& library);
// For pointwise nests and reductions whose sizes are fixed.
Kernel write_tilelang(Source& source);

Kernel write_hopper_attention(const Node& node, const Graph& graph);

// A function that takes the number of a tile, and then the kernel's parameters.
struct Part {
  std::string name;
  Kernel kernel;
  Index programs;
};
Kernel write_joined(const std::vector<Part>& parts);

// The parameters as a Triton function declares them.
std::string declarations_of(const std::vector<messages::templates::Parameter>& parameters);
// The grid of a kernel in which each program takes one tile after another.
std::string persistent_grid(const Index& tiles, const Graph& graph);

}  // namespace precast::compiler

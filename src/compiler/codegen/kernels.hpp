// Writes the kernel of one tiled nest.
#pragma once

#include "compiler/codegen/library.hpp"

namespace precast::compiler {

Kernel write_triton(Source& source, const Library& library);
// For pointwise nests and reductions whose sizes are fixed.
Kernel write_tilelang(Source& source);

}  // namespace precast::compiler

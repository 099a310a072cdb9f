// Triton puts neighbouring threads along the dimension in which it can prove that a tile's
// addresses are contiguous. If it cannot, the dimension depends on its version, and the wrong one
// makes an access 20 times slower. The generated code then has to name the dimension.
#pragma once

#include "compiler/loops/nest.hpp"

namespace precast::compiler {

// Estimates whether Triton sees that pairs of neighbours along this role are contiguous.
bool is_visibly_contiguous(const Index& index, Role role);

// Wraps a tile of offsets in hints that choose the dimension. They claim no alignment, so Triton
// still accesses each element by its own address, and they cannot change a result.
std::string with_threads_along(const std::string& offsets, size_t dimension);

}  // namespace precast::compiler

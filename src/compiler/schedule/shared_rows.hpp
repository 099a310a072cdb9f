// A row that is too long for one thread block is shared among several. Each keeps its part in
// registers, so the row is read once, and they exchange their partial results through memory.
#pragma once

#include "compiler/loops/nest.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {

bool should_share_rows(const Nest& nest, const Chip& chip);
// Gives the nest its `meeting` storage, which has `most_row_parts` words for each reduction of each
// row. Returns the nest that must clear that first.
Nest add_meeting(Nest& nest, Graph& graph);

}  // namespace precast::compiler

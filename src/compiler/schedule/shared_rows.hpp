// A row that is too long for one thread block is shared among several. Each keeps its part in
// registers, so the row is read once, and they exchange their partial results through memory.
#pragma once

#include "compiler/loops/nest.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {

// Each reduction of a row has this many words for that exchange: a count of the parts that have
// arrived, in a cache line of its own, and then the result of each part.
inline constexpr int64_t first_part_word = 32;
inline constexpr int64_t meeting_words = first_part_word + most_row_parts;

bool should_share_rows(const Nest& nest, const Chip& chip);
// Gives the nest its `meeting` storage. Returns the nest that must clear that first.
Nest add_meeting(Nest& nest, Graph& graph);

}  // namespace precast::compiler

// Loads the operands of a large matmul or attention with the tensor memory accelerator (TMA).
#pragma once

#include "compiler/codegen/source.hpp"

namespace precast::compiler {

// One dimension of a tile, with the variable that holds its first position.
struct TileSide {
  Role role;
  std::string start;
};

// Returns an expression for one tile of the operand, or nothing if no descriptor suits it.
// `text_of` writes an atom that varies only with the batch.
std::optional<std::string> load_by_descriptor(
    Source& source, const Value& operand, std::array<TileSide, 2> sides,
    const std::function<std::string(const Atom&)>& text_of);

}  // namespace precast::compiler

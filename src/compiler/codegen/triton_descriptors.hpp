// Loads the operands of a large matmul with the tensor memory accelerator (TMA).
#pragma once

#include "compiler/codegen/source.hpp"

namespace precast::compiler {

// Returns an expression for one tile of the operand, or nothing if no descriptor can describe it.
// `side` is the row for the left operand, and the column for the right one.
std::optional<std::string> load_by_descriptor(Source& source, const Value& operand, Role side);

}  // namespace precast::compiler

// Parses function signatures, such as "x: bf16[rows, cols] strides(row, 1), eps: fp32".
#pragma once

#include <vector>

#include "expr/syntax.hpp"
#include "manifest/signature.hpp"

namespace precast::manifest {

struct ArgumentSpec {
  enum class Kind { scalar, tensor, bare };  // bare: `_` or an input's name, in `returns`

  Kind kind;
  Text name;  // the name in C, where the dots of a module's path become underscores
  TypeSpec type{};
  std::vector<expr::Syntax> sizes{};
  std::vector<expr::Syntax> strides{};  // empty if it is dense
  bool is_mutable = false;
};

// Throws Error.
std::vector<ArgumentSpec> parse_arguments(const Text& text);

}  // namespace precast::manifest

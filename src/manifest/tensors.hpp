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
  bool is_on_host = false;
  bool is_model = false;  // the handle that is a method's first input
  std::string path{};     // the name as it was written, if that has dots
};

// "info_x" for "info.x".
std::string c_name_of(const std::string& path);

// Throws Error.
std::vector<ArgumentSpec> parse_arguments(const Text& text);

}  // namespace precast::manifest

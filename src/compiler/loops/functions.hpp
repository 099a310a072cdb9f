// The scalar functions that a loop's body can call.
#pragma once

#include <string_view>

namespace precast::compiler {

// In each text, the operands are {0}, {1} and so on. A text is empty if that target lacks the
// function. A half type is always widened first, so a float is fp32 or fp64.
struct Function {
  std::string_view name;
  int cost;  // about how many additions it is worth
  std::string_view triton;
  std::string_view tilelang;
  std::string_view ascend = "";  // for a function whose Triton text needs libdevice
  bool gives_bool = false;

  [[nodiscard]] std::string_view ascend_text() const;
};

// Null if there is no such function.
const Function* find_function(std::string_view name);

// Returns a faster Triton text that is exact enough for a result of 16 bits. It may be empty.
std::string_view text_for_halves(std::string_view name);

}  // namespace precast::compiler

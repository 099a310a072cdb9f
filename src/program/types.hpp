// The types of parameters and kernel arguments, named as Triton names them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/strings.hpp"
#include "expr/expr.hpp"

namespace precast {

struct DataType {
  enum class Kind { boolean, signed_integer, unsigned_integer, floating };

  std::string_view name;
  Kind kind;
  uint32_t bytes;
  std::string_view c_name;  // empty if C lacks it

  [[nodiscard]] bool is_integer() const {
    return kind == Kind::signed_integer || kind == Kind::unsigned_integer;
  }
  [[nodiscard]] bool can_be_scalar() const { return kind != Kind::floating || bytes > 1; }
  // The range of an integer type, limited to the range of int64_t.
  [[nodiscard]] int64_t lowest() const;
  [[nodiscard]] int64_t highest() const;
};

// Also knows the spellings of `triton.language` and PyTorch, such as `float32`. Null if unknown.
const DataType* find_data_type(std::string_view name);
// For a name that is known to be right.
const DataType* data_type(std::string_view name);
Strings data_type_names();

struct ValueType {
  const DataType* element = nullptr;
  bool is_pointer = false;
  bool is_const = false;

  [[nodiscard]] uint32_t bytes() const { return is_pointer ? 8 : element->bytes; }
  [[nodiscard]] expr::Type expression_type() const;
  // As in a signature: "*const fp32".
  [[nodiscard]] std::string name() const;
  // As a parameter of a C function.
  [[nodiscard]] std::string c_name() const;
};

}  // namespace precast

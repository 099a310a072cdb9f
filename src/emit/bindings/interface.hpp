// An entry point as other languages see it: it takes tensors in place of pointers. The caller
// passes only the dimensions that cannot be read from a tensor's shape.
#pragma once

#include <functional>

#include "program/program.hpp"

namespace precast::bindings {

// How to compute a dimension from one size or stride of a tensor. That size or stride is the only
// variable of `formula`.
struct DimensionSource {
  size_t tensor;
  size_t axis;
  bool is_stride;
  Expr formula;
};

struct Slot {
  enum class Kind { tensor, scalar, dimension, model };

  const Parameter* parameter;
  Kind kind;
  size_t index;      // among the slots of the same kind
  std::string name;  // in the language
  std::optional<DimensionSource> reading{};
};

using Spelling = std::function<std::string(const Slot&)>;
// Makes names that a language can use, and that still differ from each other.
using Renaming = std::function<Strings(const Strings&)>;

// Appends underscores to those of `names` that are among the `reserved` words.
Strings names_avoiding(const Strings& names, std::string_view reserved);

struct Interface {
  Interface(const Library& library, size_t position, std::string own_name, const Renaming& rename);

  // These call `spell` on the slots of one kind, on the slots that the caller passes, and on all
  // slots in the order of the C function.
  [[nodiscard]] Strings each(Slot::Kind kind, const Spelling& spell) const;
  [[nodiscard]] Strings each_given(const Spelling& spell) const;
  [[nodiscard]] Strings each(const Spelling& spell) const;
  // The description, and a line for each parameter that the caller passes.
  [[nodiscard]] Strings documentation() const;

  const Program& program;
  size_t index;
  std::string name;  // in the language
  std::string symbol;
  std::string checker;  // the symbol that checks its tensors, and fills in its dimensions
  std::vector<Slot> slots;
};

std::vector<Interface> interfaces_of(const Library& library, const Renaming& rename);

// The name of a method's model, without the library's prefix.
std::string model_of(const Library& library, const Slot& handle);

// Such as "bf16[rows, cols] strides(row, 1)".
std::string declared_type(const Parameter& tensor);

}  // namespace precast::bindings

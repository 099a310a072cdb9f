// An entry point as other languages see it: tensors in place of pointers, and only those dimensions
// that no tensor's shape gives away.
#pragma once

#include <functional>

#include "program/program.hpp"

namespace precast::bindings {

// Where a dimension is read: `formula` of one size or stride, which is its only variable.
struct Reading {
  size_t tensor;
  size_t axis;
  bool is_stride;
  Expr formula;
};

struct Slot {
  enum class Kind { tensor, scalar, dimension };

  const Parameter* parameter;
  Kind kind;
  size_t index;      // among those of its kind
  std::string name;  // in the language
  std::optional<Reading> reading{};
};

using Spelling = std::function<std::string(const Slot&)>;
// Makes names that a language can use, and that still differ from each other.
using Renaming = std::function<Strings(const Strings&)>;

// Appends underscores to those of `names` that are among the `reserved` words.
Strings names_avoiding(const Strings& names, std::string_view reserved);

struct Interface {
  Interface(const Library& library, size_t position, std::string own_name, const Renaming& rename);

  // Spells the slots of one kind, or those that the caller gives, or all in the order of C.
  [[nodiscard]] Strings each(Slot::Kind kind, const Spelling& spell) const;
  [[nodiscard]] Strings each_given(const Spelling& spell) const;
  [[nodiscard]] Strings each(const Spelling& spell) const;
  // The description, and a line for each parameter that is given.
  [[nodiscard]] Strings documentation() const;

  const Program& program;
  size_t index;
  std::string name;  // in the language
  std::string symbol;
  std::string checker;  // the symbol that checks its tensors, and fills in its dimensions
  std::vector<Slot> slots;
};

std::vector<Interface> interfaces_of(const Library& library, const Renaming& rename);

// Such as "bf16[rows, cols] strides(row, 1)".
std::string declared_type(const Parameter& tensor);

}  // namespace precast::bindings

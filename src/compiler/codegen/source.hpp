// The Python source of one kernel as it is being written: its lines, names and parameters.
#pragma once

#include <set>

#include "compiler/schedule/tiling.hpp"

namespace precast::compiler {

using Kernel = messages::templates::Kernel;

// It stands for the kernel's name in its text. Users' templates write it too.
inline constexpr std::string_view name_placeholder = "KERNEL_NAME";

// The layers of a model differ only in their names and in the offsets of their views, and should
// share their kernels. So each kernel is first written without those, to find the equal ones.
struct Draft {
  Indices offsets{};  // of each load and store, in order; writing the draft fills this in
};
struct Final {
  std::vector<bool> varies;  // for each offset, whether it is a parameter
};
using Stage = std::variant<Draft*, Final>;

class Source {
 public:
  Source(const Graph& graph, const Tiled& tiled, const TileTarget& target, Stage stage);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Tiled& tiled() const { return tiled_; }
  [[nodiscard]] const TileTarget& target() const { return target_; }

  void line(std::string_view text);
  void indent(int levels) { depth_ += levels; }
  // Keeps the identifiers in the text from being used as new names.
  void reserve(std::string_view text);
  std::string fresh(const std::string& stem);
  // Assigns the text to a new variable, and returns that.
  std::string let(const std::string& stem, const std::string& text);
  // The stem for the variable that holds a value.
  [[nodiscard]] std::string stem_of(const Value& value) const;

  // These return the name of a parameter. `size` returns a literal instead, if it can.
  std::string pointer(size_t storage);
  std::string descriptor(messages::templates::DescriptorParameter about);
  std::string scalar(const expr::Expr& formula, const DataType* type);
  std::string size(const Index& size);
  // The same for the offset in the address of a load or a store. It is empty for 0.
  std::string offset(const Index& address);

  // Inputs come first, then outputs, and then numbers.
  [[nodiscard]] std::vector<messages::templates::Parameter> parameters() const;
  // The lines of the user's code that the kernel computes, as comments.
  [[nodiscard]] std::string comments() const;
  [[nodiscard]] const std::string& body() const { return body_; }

 private:
  [[nodiscard]] bool is_draft() const { return std::holds_alternative<Draft*>(stage_); }

  const Graph& graph_;
  const Tiled& tiled_;
  const TileTarget& target_;
  Stage stage_;
  std::string body_;
  int depth_ = 1;
  std::set<std::string> names_;
  std::map<std::string, size_t> stem_counts_;
  std::vector<messages::templates::PointerParameter> pointers_;
  std::vector<messages::templates::DescriptorParameter> descriptors_;
  std::vector<messages::templates::NumberParameter> numbers_;
  std::map<std::string, std::string> scalars_;  // a parameter's name, by its formula and its type
  size_t offset_count_ = 0;
};

// Returns the identifiers in some Python source, in order.
Strings identifiers_in(std::string_view text);
// Puts the text in brackets, unless it is a name, a call or a number with no sign.
std::string as_operand(const std::string& text);
// Replaces {0}, {1} and so on, and {type}. Doubled braces stand for themselves, as in Python.
std::string fill_in(std::string_view pattern, const Strings& operands, std::string_view type);
// A literal as Python spells it in this type.
std::string literal_text(const expr::Expr& literal, const DataType* type);

}  // namespace precast::compiler

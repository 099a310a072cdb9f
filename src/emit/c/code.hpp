// Helpers for writing C. Outside text enters generated code only through these: as a string
// literal, a comment or a checked name.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "base/strings.hpp"
#include "program/program.hpp"

namespace precast::emit {

std::string string_literal(std::string_view text);
// Safe inside /* */ on one line.
std::string comment_text(std::string_view text);
// Unlike `comment_text`, it keeps UTF-8, which a licence notice may need.
std::string block_comment(const Strings& lines);

// Indents each line by one level.
std::string indented(std::string_view lines);

// The parameters' names in a header: a name is changed only if C, C++ or a common macro uses it.
Strings c_parameter_names(const std::vector<Parameter>& parameters, const Strings& also_taken = {});
// Such as "const float* x", for each parameter.
Strings c_parameter_declarations(const std::vector<Parameter>& parameters, const Strings& names);

// An entry point's parameter list, with the stream and any workspace.
struct Prototype {
  std::string declarations;
  std::string names;
  std::string declarations_without_stream;
};

Prototype prototype_of(const Program& program, const Strings& names);
// Each dimension's declaration, with a comma after it.
std::string dimension_declarations(const Program& program, const Strings& names);

class CodeWriter {
 public:
  template <typename... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    add_line(fmt::format(format, std::forward<Values>(values)...));
  }

  // Writes the line with " {" after it, and indents what follows.
  template <typename... Values>
  void open(fmt::format_string<Values...> format, Values&&... values) {
    add_line(fmt::format(format, std::forward<Values>(values)...) + " {");
    ++depth_;
  }

  void close(std::string_view after = "");
  void blank() { text_ += '\n'; }
  void append(std::string_view text) { text_ += text; }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void add_line(std::string_view line);

  std::string text_;
  size_t depth_ = 0;
};

}  // namespace precast::emit

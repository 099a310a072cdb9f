#include "emit/c/code.hpp"

#include <set>

#include "emit/c/taken_names.hpp"

namespace precast::emit {
namespace {

bool is_plain(char c) { return c >= ' ' && c <= '~'; }

std::string cleaned_for_comment(std::string_view text, bool keeps_utf8) {
  std::string safe;
  for (const char c : text) {
    const char previous = safe.empty() ? ' ' : safe.back();
    const bool would_pair = (previous == '*' && c == '/') || (previous == '/' && c == '*') ||
                            (previous == '?' && c == '?');
    if (would_pair) safe += ' ';
    const bool is_kept =
        is_plain(c) ? c != '\\' : keeps_utf8 && static_cast<unsigned char>(c) >= 0x80;
    safe += is_kept ? c : '_';
  }
  return safe;
}

}  // namespace

std::string string_literal(std::string_view text) {
  // C99 promises no more than 4095 characters, and these are only messages.
  constexpr size_t longest = 1000;
  std::string literal = "\"";
  for (const char c : text.substr(0, longest)) {
    const bool is_special = c == '"' || c == '\\' || c == '?';  // `?` could start a trigraph
    literal += is_plain(c) && !is_special ? std::string(1, c)
                                          : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return literal + (text.size() > longest ? "...\"" : "\"");
}

std::string comment_text(std::string_view text) { return cleaned_for_comment(text, false); }

std::string block_comment(const Strings& lines) {
  if (lines.empty()) return {};
  std::string comment = "/**\n";
  for (const std::string& line : lines) {
    comment += line.empty() ? " *\n" : fmt::format(" * {}\n", cleaned_for_comment(line, true));
  }
  return comment + " */\n";
}

std::string indented(std::string_view lines) {
  std::string text;
  for (const std::string& line : split(lines, '\n')) text += "  " + line + "\n";
  return text;
}

Strings c_parameter_names(const std::vector<Parameter>& parameters, const Strings& also_taken) {
  std::set<std::string> used;
  for (const Parameter& parameter : parameters) used.insert(parameter.name);
  return map_to_strings(parameters, [&](const Parameter& parameter) {
    if (!is_taken_name(parameter.name) && !contains(also_taken, parameter.name))
      return parameter.name;
    std::string name =
        parameter.name.starts_with('_') ? "arg" + parameter.name : parameter.name + "_";
    while (!used.insert(name).second) name += "_";
    return name;
  });
}

Strings c_parameter_declarations(const std::vector<Parameter>& parameters, const Strings& names) {
  Strings declarations;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const std::string& handle = parameters[i].handle_type;
    declarations.push_back((handle.empty() ? parameters[i].type.c_name() : handle + "*") + " " +
                           names[i]);
  }
  return declarations;
}

Prototype prototype_of(const Program& program, const Strings& names) {
  Strings declarations = c_parameter_declarations(program.c_parameters(), names);
  Strings passed = names;
  passed.resize(declarations.size());
  if (program.is_function) {
    declarations.insert(declarations.end(), {"void* workspace", "size_t workspace_bytes"});
    passed.insert(passed.end(), {"workspace", "workspace_bytes"});
  }
  const std::string rest = join(declarations, ", ");
  declarations.insert(declarations.begin(), "void* stream");
  passed.insert(passed.begin(), "stream");
  return {join(declarations, ", "), join(passed, ", "), rest};
}

std::string dimension_declarations(const Program& program, const Strings& names) {
  std::string list;
  for (size_t i = 0; i < names.size(); ++i) {
    if (program.parameters[i].is_dimension) list += "int64_t " + names[i] + ", ";
  }
  return list;
}

void CodeWriter::close(std::string_view after) {
  --depth_;
  add_line(fmt::format("}}{}", after));
}

void CodeWriter::add_line(std::string_view line) {
  text_.append(2 * depth_, ' ').append(line).append("\n");
}

}  // namespace precast::emit

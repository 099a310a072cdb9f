// cmake/vendored/precast-drift.cmake does the same, and the two must agree to the byte.
#include "base/hash.hpp"
#include "lock/lock.hpp"

namespace precast::lock {
namespace {

// "kernel.scale" for `[kernel.scale]` and for `[[kernel.scale.variant]]`.
std::optional<std::string> table_of(std::string_view line) {
  static const Strings kinds{"library",  "python",  "kernel",     "function",          "model",
                             "operator", "backend", "triton_aot", "triton_aot_targets"};
  if (!trim(line).starts_with('[') || line.find(']') == std::string_view::npos) return std::nullopt;
  std::string name(line.substr(0, line.find(']')));
  std::erase_if(
      name, [](char c) { return std::string_view("[ \t\"'").find(c) != std::string_view::npos; });
  const Strings parts = split(name, '.');
  if (parts.empty() || !contains(kinds, parts[0])) return std::nullopt;
  const bool is_named = parts.size() > 1 && parts[0] != "library" && parts[0] != "python";
  return is_named ? parts[0] + "." + parts[1] : parts[0];
}

bool has_long_quotes(std::string_view line) {
  return line.find(R"(""")") != std::string_view::npos ||
         line.find("'''") != std::string_view::npos;
}

bool is_idle(std::string_view line) {
  const size_t start = line.find_first_not_of(" \t");
  return start == std::string_view::npos || line[start] == '#';
}

}  // namespace

Declarations declarations_in(std::string manifest_text) {
  std::map<std::string, Strings> tables;
  std::string table = "manifest";
  Strings waiting;  // blank lines and comments, which count only if they may be inside a string
  bool has_string = false;
  for (const std::string& line : split(as_plain_text(std::move(manifest_text)), '\n')) {
    if (const std::optional<std::string> next = table_of(line)) {
      table = *next;
      has_string = false;
    }
    if (is_idle(line) && !(has_string && has_long_quotes(line))) {
      waiting.push_back(line);
      continue;
    }
    Strings& lines = tables[table];
    if (has_string) lines.insert(lines.end(), waiting.begin(), waiting.end());
    waiting.clear();
    lines.push_back(line);
    has_string = has_string || has_long_quotes(line);
  }

  Declarations declarations;
  for (const auto& [name, lines] : tables) {
    if (name.starts_with("backend") || name == "triton_aot_targets") continue;
    Declaration& declaration = declarations[name] = {sha256(join(lines, "\n") + "\n"), {}};
    for (const std::string& line : lines) {
      if (!trim(line).empty())
        declaration.lines.push_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
    }
  }
  return declarations;
}

}  // namespace precast::lock

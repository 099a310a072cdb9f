#include "compiler/codegen/library.hpp"

namespace precast::compiler {
namespace {

constexpr std::string_view decorator_end = ".jit\ndef ";
constexpr std::string_view hook_marker = "# hook: ";

int level_of(const std::string& line) { return static_cast<int>(line.find_first_not_of(' ') / 4); }

// Returns the position after the statement that starts at this line.
size_t end_of_statement(const Strings& lines, size_t at) {
  ptrdiff_t open = 0;
  do {
    open += std::ranges::count(lines.at(at), '(') - std::ranges::count(lines[at], ')');
    ++at;
  } while (open > 0);
  return at;
}

// Returns the position of the next `@triton.jit` or `@gluon.jit`.
size_t find_definition(const std::string& file, size_t from) {
  const size_t end = file.find(decorator_end, from);
  return end == std::string::npos ? end : file.rfind('@', end);
}

std::set<std::string> names_in(std::string_view source) {
  std::set<std::string> names;
  for (const std::string& line : split(source, '\n')) {
    for (std::string& name : identifiers_in(line.substr(0, line.find('#'))))
      names.insert(std::move(name));
  }
  return names;
}

}  // namespace

Library::Library(const Strings& files) {
  for (const std::string& file : files) {
    for (size_t start = find_definition(file, 0); start != std::string::npos;) {
      const size_t name_start = file.find(decorator_end, start) + decorator_end.size();
      const size_t next = find_definition(file, name_start);
      const std::string text(trim(std::string_view(file).substr(start, next - start)));
      Strings lines = split(text, '\n');
      lines.erase(lines.begin(),
                  lines.begin() + static_cast<ptrdiff_t>(end_of_statement(lines, 1)));
      std::erase_if(
          lines, [](const std::string& line) { return line.empty() || line.ends_with(R"(""")"); });
      const std::string name = file.substr(name_start, file.find('(', name_start) - name_start);
      definitions_[name] = {text + "\n", lines, text.find(hook_marker) == std::string::npos};
      start = next;
    }
  }
}

Strings Library::helpers_for(std::string_view source) const {
  std::map<std::string, std::string> found;
  for (Strings waiting{std::string(source)}; !waiting.empty();) {
    const std::set<std::string> names = names_in(join(std::exchange(waiting, {}), "\n"));
    for (const auto& [name, definition] : definitions_) {
      if (definition.is_helper && names.contains(name) &&
          found.emplace(name, definition.text).second)
        waiting.push_back(definition.text);
    }
  }
  return map_to_strings(found, [](const auto& each) { return each.second; });
}

void Library::reserve_helpers(Source& source) const {
  for (const auto& [name, definition] : definitions_) {
    if (definition.is_helper) source.reserve(name);
  }
}

void Library::reserve_names(const std::string& kernel, Source& source) const {
  for (const std::string& line : definitions_.at(kernel).body) {
    for (const std::string& name : identifiers_in(line.substr(0, line.find('#')))) {
      if (!name.ends_with("_ptr")) source.reserve(name);
    }
  }
}

void Library::copy_body(const std::string& kernel, const std::map<std::string, bool>& flags,
                        const std::function<void(const std::string& hook)>& write_hook,
                        Source& source) const {
  Strings lines = definitions_.at(kernel).body;
  for (size_t at = 0; at < lines.size();) {
    const int level = level_of(lines[at]);
    const std::string text(trim(lines[at++]));
    const auto flag =
        text.starts_with("if ") ? flags.find(text.substr(3, text.size() - 4)) : flags.end();
    if (flag != flags.end()) {
      size_t end = at;
      for (; end < lines.size() && level_of(lines[end]) > level; ++end) lines[end].erase(0, 4);
      if (!flag->second) at = end;
      continue;
    }
    source.indent(level - 1);
    if (text.starts_with(hook_marker)) {
      at = end_of_statement(lines, at);
      write_hook(text.substr(hook_marker.size()));
    } else {
      source.line(text);
    }
    source.indent(1 - level);
  }
}

}  // namespace precast::compiler

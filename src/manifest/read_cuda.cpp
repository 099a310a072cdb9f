#include "manifest/read_cuda.hpp"

#include <fmt/format.h>

#include "expr/print.hpp"
#include "manifest/read_values.hpp"

namespace precast::manifest {
namespace {

std::string read_definition(const Node& entry) {
  if (!is_identifier(entry.key.value))
    throw wrong_input(entry.key.location, "this is not a name for a macro");
  if (entry.kind != Node::Kind::value) throw entry.must_be("a string, a number or a boolean");
  if (const bool* flag = std::get_if<bool>(&entry.value)) return *flag ? "1" : "0";
  std::string body = entry.is_string() ? entry.text().value : expr::to_string(entry.value);
  if (body.find_first_of("\r\n") != std::string::npos || trim(body).ends_with('\\')) {
    throw wrong_input(entry.location, "a definition must be one line");
  }
  return body;
}

// Only plain characters are allowed, because nvcc passes its arguments to a shell.
std::string read_flag(const Text& flag) {
  const auto is_plain = [](char c) {
    return is_identifier_character(c) || contains(std::string_view("-=,.+:/"), c);
  };
  if (!flag.value.starts_with('-') ||
      !std::all_of(flag.value.begin(), flag.value.end(), is_plain)) {
    throw wrong_input(flag.location,
                      "a flag must start with `-`, and have only letters, digits and -_=,.+:/",
                      R"(write "--maxrregcount=64"; `defines` and `include_dirs` take any text)");
  }
  if (flag.value.starts_with("-I"))
    throw wrong_input(flag.location, "this folder would not be tracked",
                      "move it to `include_dirs`");
  return flag.value;
}

}  // namespace

bool is_qualified_name(const std::string& name) {
  const Strings parts = split(replace_all(name, "::", "\n"), '\n');
  return !parts.empty() && name.find('\n') == std::string::npos &&
         std::all_of(parts.begin(), parts.end(), is_identifier);
}

Reference read_cuda_reference(const Node& node) {
  const Text text = node.text();
  const size_t colon = text.value.find(':');
  if (colon == std::string::npos || colon == 0 ||
      !is_qualified_name(text.value.substr(colon + 1))) {
    throw wrong_input(
        text.location, fmt::format("`{}` does not name a __global__ function", text.value),
        R"(write "file.cu:name"; a template's arguments go in `constants` or `types`)");
  }
  if (text.value.find_first_of("\"\\\r\n") != std::string::npos) {
    throw wrong_input(text.location, "C++ cannot include a file of this name");
  }
  return {text.slice(0, colon), text.slice(colon + 1, std::string::npos), false};
}

void read_cuda_keys(const Node& table, CudaSpec& spec) {
  if (const Node* block = table.find("block")) {
    spec.block = read_expressions(*block);
    if (spec.block.size() > 3)
      throw wrong_input(spec.block[3].location, "a block has three dimensions at most");
  }
  if (const Node* shared = table.find("shared")) spec.shared_bytes = read_expression(*shared);
  if (const Node* folders = table.find("include_dirs")) spec.include_folders = folders->texts();
  if (const Node* flags = table.find("nvcc_flags"))
    spec.flags = map_to_strings(flags->texts(), read_flag);
  if (const Node* definitions = table.find("defines")) {
    for (const Node& entry : definitions->entries())
      spec.definitions[entry.key.value] = read_definition(entry);
  }
}

}  // namespace precast::manifest

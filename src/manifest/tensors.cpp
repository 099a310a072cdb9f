#include "manifest/tensors.hpp"

#include <fmt/format.h>

namespace precast::manifest {
namespace {

constexpr std::string_view tensor_example = "write a tensor as `x: bf16[rows, cols]`";

// Returns the offset of the bracket that closes the one at `open`.
size_t closing_bracket(const Text& text, size_t open) {
  int depth = 0;
  for (size_t i = open; i < text.value.size(); ++i) {
    const char c = text.value[i];
    depth += (c == '[' || c == '(' ? 1 : 0) - (c == ']' || c == ')' ? 1 : 0);
    if (depth == 0) return i;
  }
  throw wrong_input(text.locate(open, 1), "this bracket does not close");
}

std::vector<Text> split_outside_brackets(const Text& text) {
  std::vector<Text> entries;
  size_t start = 0;
  for (size_t i = 0; i <= text.value.size(); ++i) {
    if (i == text.value.size() || text.value[i] == ',') {
      entries.push_back(trimmed(text.slice(start, i - start)));
      start = i + 1;
    } else if (text.value[i] == '[' || text.value[i] == '(') {
      i = closing_bracket(text, i);
    }
  }
  if (entries.back().value.empty()) entries.pop_back();
  return entries;
}

// Parses the bracketed list at the start of `rest`, and removes it from `rest`.
std::vector<expr::Syntax> take_list(Text& rest) {
  const size_t close = closing_bracket(rest, 0);
  const Text inside = trimmed(rest.slice(1, close - 1));
  rest = trimmed(rest.slice(close + 1, std::string::npos));
  return inside.value.empty() ? std::vector<expr::Syntax>{} : expr::parse_list(inside);
}

void read_tensor(Text rest, ArgumentSpec& spec) {
  spec.is_mutable = take_prefix(rest, "mut ");
  spec.is_on_host = take_prefix(rest, "host ");
  spec.is_mutable |= spec.is_on_host && take_prefix(rest, "mut ");
  const size_t open = rest.value.find('[');
  spec.type = parse_type(rest.slice(0, open));
  if (spec.type.is_pointer) {
    throw wrong_input(rest.location, "a function takes tensors, not pointers",
                      std::string(tensor_example));
  }
  spec.type.is_pointer = true;
  spec.type.hint = spec.is_on_host ? Hint::none : Hint::multiple_of_16;
  rest = rest.slice(open, std::string::npos);
  spec.sizes = take_list(rest);
  while (!rest.value.empty()) {
    const Location place = rest.location;
    if (take_prefix(rest, "?")) {
      spec.type.is_optional = true;
    } else if (take_prefix(rest, ":any")) {
      spec.type.hint = Hint::none;
    } else if (take_prefix(rest, "strides") && rest.value.starts_with('(')) {
      spec.strides = take_list(rest);
      if (spec.strides.size() == spec.sizes.size()) continue;
      throw wrong_input(place, fmt::format("`{}` has {}, but {}", spec.name.value,
                                           count_of(spec.sizes.size(), "size"),
                                           count_of(spec.strides.size(), "stride")));
    } else {
      throw wrong_input(place, "expected `strides(...)`, `?`, `:any` or a comma");
    }
  }
}

ArgumentSpec parse_argument(const Text& entry) {
  const size_t colon = std::min(entry.value.find(':'), entry.value.size());
  ArgumentSpec spec{ArgumentSpec::Kind::bare, trimmed(entry.slice(0, colon))};
  if (spec.name.value.find('.') != std::string::npos) spec.path = spec.name.value;
  spec.name.value = c_name_of(spec.name.value);
  if (!is_identifier(spec.name.value)) {
    throw wrong_input(entry.location, "expected `name: type`",
                      fmt::format("{}, and a scalar as `eps: fp32`", tensor_example));
  }
  if (colon == entry.value.size()) return spec;
  const Text type = trimmed(entry.slice(colon + 1, std::string::npos));
  if (type.value.find('[') != std::string::npos) {
    spec.kind = ArgumentSpec::Kind::tensor;
    read_tensor(type, spec);
    return spec;
  }
  spec.kind = ArgumentSpec::Kind::scalar;
  if (type.value.starts_with('*') || type.value.starts_with("mut ") ||
      type.value.starts_with("host ")) {
    throw wrong_input(type.location, "a tensor needs its sizes", std::string(tensor_example));
  }
  spec.type = parse_type(type);
  if (spec.type.hint != Hint::none) {
    throw wrong_input(type.location, "a function's scalars take no hints",
                      "give the usual value in `examples`");
  }
  return spec;
}

}  // namespace

std::string c_name_of(const std::string& path) { return replace_all(path, ".", "_"); }

std::vector<ArgumentSpec> parse_arguments(const Text& text) {
  check_parameter_count(text);
  std::vector<ArgumentSpec> arguments;
  for (const Text& entry : split_outside_brackets(text)) arguments.push_back(parse_argument(entry));
  return arguments;
}

}  // namespace precast::manifest

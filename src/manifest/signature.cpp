#include "manifest/signature.hpp"

#include <fmt/format.h>

namespace precast::manifest {
namespace {

bool take_question_mark(Text& text) {
  if (!text.value.ends_with('?')) return false;
  text = trimmed(text.slice(0, text.value.size() - 1));
  return true;
}

Hint parse_hint(const Text& hint, bool is_pointer) {
  if (hint.value == "16") return Hint::multiple_of_16;
  if (hint.value == "any") return Hint::none;
  if (hint.value == "1" && !is_pointer) return Hint::one;
  throw wrong_input(hint.location, fmt::format("`:{}` is not a hint for this type", hint.value),
                    "an integer takes `:16` or `:1`, and a pointer `:16` or `:any`");
}

}  // namespace

Text trimmed(const Text& text) {
  const std::string_view kept = trim(text.value);
  return text.slice(static_cast<size_t>(kept.data() - text.value.data()), kept.size());
}

bool take_prefix(Text& text, std::string_view prefix) {
  if (!text.value.starts_with(prefix)) return false;
  text = trimmed(text.slice(prefix.size(), std::string::npos));
  return true;
}

std::vector<Text> split_text(const Text& text, char separator) {
  std::vector<Text> parts;
  for (size_t start = 0; start <= text.value.size();) {
    const size_t end = std::min(text.value.find(separator, start), text.value.size());
    parts.push_back(trimmed(text.slice(start, end - start)));
    start = end + 1;
  }
  return parts;
}

void check_parameter_count(const Text& signature) {
  constexpr std::ptrdiff_t most_commas = 65536;
  if (std::count(signature.value.begin(), signature.value.end(), ',') < most_commas) return;
  throw wrong_input(
      signature.location,
      fmt::format("this signature is too long: the limit is {} parameters and sizes", most_commas),
      "pass many tensors as one, with a dimension more");
}

void check_name(const Text& name, std::string_view what) {
  if (!is_identifier(name.value)) {
    throw wrong_input(name.location, fmt::format("`{}` cannot be the name of {}", name.value, what),
                      "use ASCII letters, digits and underscores, and do not start with a digit");
  }
}

TypeSpec parse_type(const Text& text) {
  std::vector<Text> parts = split_text(text, ':');
  if (parts.size() > 2) {
    throw wrong_input(parts[2].location, "a type takes one hint at most",
                      "is a comma missing before this parameter?");
  }
  TypeSpec spec{.element = parts[0]};
  spec.is_pointer = take_prefix(spec.element, "*");
  spec.is_const = spec.is_pointer && take_prefix(spec.element, "const ");
  spec.is_optional = take_question_mark(spec.element);
  if (spec.element.value.empty() ||
      spec.element.value.find_first_of(" \t\n*") != std::string::npos) {
    throw wrong_input(
        spec.element.location, fmt::format("`{}` is not a type", parts[0].value),
        "write types as `i32`, `*fp16` or `*const fp16`, with commas between entries");
  }
  if (spec.is_pointer) spec.hint = Hint::multiple_of_16;
  if (parts.size() == 2) {
    spec.is_optional = take_question_mark(parts[1]) || spec.is_optional;
    spec.hint = parse_hint(parts[1], spec.is_pointer);
  }
  if (spec.is_optional && !spec.is_pointer) {
    throw wrong_input(parts[0].location, "only a pointer can be optional",
                      "to pass None always, list the parameter in `none`");
  }
  return spec;
}

std::vector<ParameterSpec> parse_signature(const Text& text) {
  check_parameter_count(text);
  std::vector<Text> entries = split_text(text, ',');
  if (entries.back().value.empty()) entries.pop_back();
  std::vector<ParameterSpec> parameters;
  for (const Text& entry : entries) {
    const size_t colon = entry.value.find(':');
    if (colon == std::string::npos || entry.value.starts_with('*')) {
      throw wrong_input(entry.location, "expected `name: type`",
                        "each entry names a parameter of the kernel, as in `x: *fp32, n: i32`");
    }
    const Text name = trimmed(entry.slice(0, colon));
    check_name(name, "a parameter");
    parameters.push_back({name, parse_type(entry.slice(colon + 1, std::string::npos))});
  }
  return parameters;
}

const DataType* resolve_data_type(const Text& name, const TypeChoice& types) {
  if (const auto chosen = types.find(name.value); chosen != types.end()) return chosen->second;
  if (const DataType* type = find_data_type(name.value)) return type;
  Strings known = map_to_strings(types, [](const auto& entry) { return entry.first; });
  for (const std::string& type : data_type_names()) known.push_back(type);
  throw wrong_input(name.location, fmt::format("unknown type `{}`", name.value),
                    suggest(name.value, known));
}

ValueType resolve_type(const TypeSpec& spec, const TypeChoice& types) {
  const DataType* element = resolve_data_type(spec.element, types);
  if (!spec.is_pointer && !element->can_be_scalar()) {
    throw wrong_input(spec.element.location,
                      fmt::format("Triton cannot take a scalar of type {}", element->name),
                      "pass an fp32, and convert it in the kernel");
  }
  if (!spec.is_pointer && spec.hint != Hint::none && !element->is_integer()) {
    throw wrong_input(spec.element.location,
                      fmt::format("a scalar of type {} cannot take a hint", element->name),
                      "hints are for integers and pointers");
  }
  if (spec.hint == Hint::one && element->name == "u64") {
    // The guard for this hint would overflow for every value above INT64_MAX.
    throw wrong_input(spec.element.location, "a u64 cannot take the hint `:1`", "make it an i64");
  }
  return {element, spec.is_pointer, spec.is_const};
}

}  // namespace precast::manifest

// Parses kernel signatures, such as "x: *const T, bias: *fp32?, n: i32:16".
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "program/program.hpp"

namespace precast::manifest {

using TypeChoice = std::map<std::string, const DataType*>;

struct TypeSpec {
  Text element;  // a data type, or a name from `types`
  bool is_pointer = false;
  bool is_const = false;
  bool is_optional = false;
  Hint hint = Hint::none;
};

struct ParameterSpec {
  Text name;
  TypeSpec type;
};

// These throw Error.
TypeSpec parse_type(const Text& text);
std::vector<ParameterSpec> parse_signature(const Text& text);
const DataType* resolve_data_type(const Text& name, const TypeChoice& types);
ValueType resolve_type(const TypeSpec& spec, const TypeChoice& types);
// Throws Error if the signature is too long. It counts commas, so it can run before parsing.
void check_parameter_count(const Text& signature);
// Throws Error unless the name is valid in expressions and in generated code.
void check_name(const Text& name, std::string_view what);

Text trimmed(const Text& text);
// If `text` starts with `prefix`, removes it and the spaces after it, and returns true.
bool take_prefix(Text& text, std::string_view prefix);
// Returns the parts between the separators, trimmed.
std::vector<Text> split_text(const Text& text, char separator);

}  // namespace precast::manifest

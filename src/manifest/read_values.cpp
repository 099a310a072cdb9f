#include "manifest/read_values.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

namespace precast::manifest {
namespace {

Binding read_descriptor(const Node& node) {
  constexpr size_t highest_rank = 5;
  node.allow_only({"descriptor", "shape", "strides", "block", "padding", "swizzle"});
  Binding binding{.kind = Binding::Kind::descriptor,
                  .value = read_expression(node.require("descriptor", ""))};
  DescriptorSpec& spec = binding.descriptor;
  const Node& shape = node.require("shape", R"(shape = "M, K")");
  spec.shape = read_expressions(shape);
  if (spec.shape.size() > highest_rank) {
    throw wrong_input(shape.location, "a tensor descriptor has five dimensions at most");
  }
  for (const auto& [key, list] : {std::pair{"strides", &spec.strides}, {"block", &spec.block}}) {
    const Node* entry = node.find(key);
    if (entry == nullptr) continue;
    *list = read_expressions(*entry);
    if (list->size() != spec.shape.size()) {
      throw wrong_input(entry->location,
                        fmt::format("`{}` has {}, but `shape` has {}", key,
                                    count_of(list->size(), "dimension"), spec.shape.size()));
    }
  }
  if (const Node* padding = node.find("padding")) {
    spec.pads_with_nan = padding->text().value == "nan";
    if (!spec.pads_with_nan && padding->text().value != "zero") {
      throw wrong_input(padding->location, R"(`padding` is "zero" or "nan")");
    }
  }
  if (const Node* swizzle = node.find("swizzle")) {
    spec.swizzle_bytes = swizzle->integer();
    if (!contains(std::vector<int64_t>{0, 32, 64, 128}, swizzle->integer())) {
      throw wrong_input(swizzle->location, "`swizzle` is 0, 32, 64 or 128 bytes");
    }
  }
  return binding;
}

// An array is short for a named tuple of a pointer, a shape and strides. The strides of a dense
// array are an empty tuple.
Binding read_array(const Node& node) {
  node.allow_only({"array", "shape", "strides"});
  const auto tuple_of = [](const Node* list) {
    Binding tuple{.kind = Binding::Kind::tuple};
    if (list == nullptr) return tuple;
    for (const expr::Syntax& item : read_expressions(*list)) tuple.items.push_back({.value = item});
    return tuple;
  };
  const Node* given = node.find("strides");
  const Binding shape = tuple_of(&node.require("shape", R"(shape = "M, K")"));
  const Binding strides = tuple_of(given);
  if (given != nullptr && strides.items.size() != shape.items.size()) {
    throw wrong_input(given->location,
                      fmt::format("`strides` has {}, but `shape` has {}",
                                  count_of(strides.items.size(), "dimension"), shape.items.size()));
  }
  return {.kind = Binding::Kind::tuple,
          .items = {{.value = read_expression(node.require("array", ""))}, shape, strides},
          .fields = {"base", "shape", "strides"}};
}

expr::Value read_choice(const Node& node, bool is_for_c) {
  const bool is_value = node.kind == Node::Kind::value;
  if (is_value && (!is_for_c || expr::type_of(node.value) <= expr::Type::integer))
    return node.value;
  if (!is_for_c) throw node.must_be("numbers, booleans or strings");
  throw node.must_be("integers or booleans, since it is an int64_t in C");
}

void add_row(Axis& axis, std::set<std::vector<expr::Value>>& seen, std::vector<expr::Value> row,
             const Location& location) {
  // True and 1 are the same in C.
  std::vector<expr::Value> in_c;
  for (const expr::Value& value : row) {
    const bool* flag = std::get_if<bool>(&value);
    in_c.push_back(flag != nullptr ? expr::Value(int64_t{*flag}) : value);
  }
  if (!seen.insert(in_c).second) throw wrong_input(location, "this is listed twice");
  axis.rows.push_back(std::move(row));
}

Axis read_column(const Node& column, bool is_for_c) {
  Axis axis{{column.key}, {}};
  std::set<std::vector<expr::Value>> seen;
  for (const Node& item : column.items())
    add_row(axis, seen, {read_choice(item, is_for_c)}, item.location);
  if (axis.rows.empty()) throw wrong_input(column.location, "this list needs at least one value");
  return axis;
}

Axis read_rows(const Node& rows, bool is_for_c) {
  if (rows.items().empty()) throw wrong_input(rows.location, "this list needs at least one row");
  Axis axis;
  for (const Node& entry : rows.items().front().entries()) axis.names.push_back(entry.key);
  const Strings names = map_to_strings(axis.names, [](const Text& name) { return name.value; });
  std::set<std::vector<expr::Value>> seen;
  for (const Node& row : rows.items()) {
    row.allow_only(names);
    std::vector<expr::Value> values;
    for (const std::string& name : names)
      values.push_back(read_choice(row.require(name, name + " = 1"), is_for_c));
    add_row(axis, seen, std::move(values), row.location);
  }
  return axis;
}

}  // namespace

double read_amount(const Node& node) {
  if (node.kind != Node::Kind::value || node.is_string()) throw node.must_be("a number");
  const double value =
      std::get<double>(Expr::make(expr::Op::to_float, {Expr::literal(node.value)}).value());
  if (value < 0 || !std::isfinite(value)) {
    throw wrong_input(node.location,
                      fmt::format("`{}` must be finite, and not negative", node.key.value));
  }
  return value;
}

Reference read_reference(const Node& node) {
  const Text text = node.text();
  const size_t colon = text.value.rfind(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == text.value.size()) {
    throw wrong_input(text.location, fmt::format("`{}` does not name a Python object", text.value),
                      R"(write "file.py:name" or "package.module:name")");
  }
  return {text.slice(0, colon), text.slice(colon + 1, std::string::npos)};
}

Constant read_constant(const Node& node) {
  if (node.kind == Node::Kind::date) throw node.must_be("a constant");
  if (node.kind == Node::Kind::array) {
    Constant tuple{.kind = Constant::Kind::tuple};
    for (const Node& item : node.items()) tuple.items.push_back(read_constant(item));
    return tuple;
  }
  if (node.kind == Node::Kind::value) {
    const bool is_dtype = node.is_string() && node.text().value.starts_with("tl.");
    return is_dtype ? Constant{.kind = Constant::Kind::dtype, .dtype = node.text()}
                    : Constant{.value = node.value};
  }
  node.allow_only({"dtype", "python"});
  if (node.entries().size() != 1) {
    throw wrong_input(node.location, "this table must have exactly one key",
                      R"(write { dtype = "fp16" } or { python = "file.py:name" })");
  }
  const Node& entry = node.entries().front();
  if (entry.key.value == "dtype") return {.kind = Constant::Kind::dtype, .dtype = entry.text()};
  return {.kind = Constant::Kind::object, .object = read_reference(entry)};
}

expr::Syntax read_expression(const Node& node) {
  if (node.is_string()) return expr::parse(node.text());
  if (node.kind != Node::Kind::value) throw node.must_be("an expression or a number");
  return {.value = node.value, .location = node.location};
}

std::vector<expr::Syntax> read_expressions(const Node& node) {
  if (node.is_string()) return expr::parse_list(node.text());
  if (node.kind != Node::Kind::array) return {read_expression(node)};
  if (node.items().empty()) throw wrong_input(node.location, "this list needs an expression");
  std::vector<expr::Syntax> list;
  for (const Node& item : node.items()) list.push_back(read_expression(item));
  return list;
}

Binding read_binding(const Node& node) {
  Binding tuple{.kind = Binding::Kind::tuple};
  if (node.kind == Node::Kind::array) {
    for (const Node& item : node.items()) tuple.items.push_back(read_binding(item));
    return tuple;
  }
  if (node.kind != Node::Kind::table) return {.value = read_expression(node)};
  if (node.find("descriptor") != nullptr) return read_descriptor(node);
  if (node.find("array") != nullptr) return read_array(node);
  if (const Node* constant = node.find("constant")) {
    node.allow_only({"constant"});
    return {.kind = Binding::Kind::constant, .constant = read_constant(*constant)};
  }
  if (const Node* fields = node.find("fields")) {
    node.allow_only({"fields"});
    for (const Node& field : fields->entries()) {
      check_name(field.key, "a field");
      tuple.fields.push_back(field.key.value);
      tuple.items.push_back(read_binding(field));
    }
    return tuple;
  }
  node.allow_only({"value", "type", "descriptor", "array", "constant", "fields"});
  Binding binding{.value = read_expression(node.require("value", R"(value = "2 * n")"))};
  if (const Node* type = node.find("type")) binding.type = parse_type(type->text());
  return binding;
}

TypeTable read_types(const Node& table) {
  TypeTable types;
  for (const Node& entry : table.entries()) {
    check_name(entry.key, "a type");
    if (contains(data_type_names(), entry.key.value)) {
      throw wrong_input(entry.key.location, fmt::format("`{}` is a type already", entry.key.value));
    }
    std::vector<const DataType*> choices;
    for (const Text& name : entry.texts()) {
      const DataType* type = resolve_data_type(name, {});
      if (contains(choices, type)) throw wrong_input(name.location, "this type is listed twice");
      choices.push_back(type);
    }
    if (choices.empty()) throw wrong_input(entry.location, "this list needs at least one type");
    types.push_back({entry.key, std::move(choices)});
  }
  return types;
}

std::vector<Axis> read_axes(const Node& node, bool is_for_c) {
  std::vector<Axis> axes;
  const bool is_one_table = node.kind == Node::Kind::table;
  for (const Node& entry : is_one_table ? std::vector{node} : node.items()) {
    if (entry.kind == Node::Kind::array) {
      axes.push_back(read_rows(entry, is_for_c));
    } else {
      for (const Node& column : entry.entries()) axes.push_back(read_column(column, is_for_c));
    }
  }
  return axes;
}

}  // namespace precast::manifest

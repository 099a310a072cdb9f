#include "program/types.hpp"

#include <fmt/format.h>

#include <array>
#include <map>

namespace precast {
namespace {

using Kind = DataType::Kind;

constexpr auto data_types = std::to_array<DataType>({
    {"i1", Kind::boolean, 1, "bool"},
    {"i8", Kind::signed_integer, 1, "int8_t"},
    {"i16", Kind::signed_integer, 2, "int16_t"},
    {"i32", Kind::signed_integer, 4, "int32_t"},
    {"i64", Kind::signed_integer, 8, "int64_t"},
    {"u8", Kind::unsigned_integer, 1, "uint8_t"},
    {"u16", Kind::unsigned_integer, 2, "uint16_t"},
    {"u32", Kind::unsigned_integer, 4, "uint32_t"},
    {"u64", Kind::unsigned_integer, 8, "uint64_t"},
    {"fp16", Kind::floating, 2, ""},
    {"bf16", Kind::floating, 2, ""},
    {"fp32", Kind::floating, 4, "float"},
    {"fp64", Kind::floating, 8, "double"},
    {"fp8e4nv", Kind::floating, 1, ""},
    {"fp8e5", Kind::floating, 1, ""},
    {"fp8e4b15", Kind::floating, 1, ""},
    {"fp8e4b8", Kind::floating, 1, ""},
    {"fp8e5b16", Kind::floating, 1, ""},
});

std::string canonical_type_name(std::string_view name) {
  static const std::map<std::string_view, std::string> aliases{
      {"bool", "i1"},
      {"u1", "i1"},
      {"half", "fp16"},
      {"bfloat16", "bf16"},
      {"float", "fp32"},
      {"double", "fp64"},
      {"int", "i32"},
      {"f16", "fp16"},
      {"f32", "fp32"},
      {"f64", "fp64"},
      {"float8_e4m3fn", "fp8e4nv"},
      {"float8_e5m2", "fp8e5"},
      {"float8_e4m3fnuz", "fp8e4b8"},
      {"float8_e5m2fnuz", "fp8e5b16"},
  };
  if (const auto alias = aliases.find(name); alias != aliases.end()) return alias->second;
  for (const auto& [long_form, short_form] :
       std::map<std::string_view, std::string>{{"float", "fp"}, {"uint", "u"}, {"int", "i"}}) {
    if (name.starts_with(long_form)) return short_form + std::string(name.substr(long_form.size()));
  }
  return std::string(name);
}

}  // namespace

int64_t DataType::lowest() const { return kind == Kind::signed_integer ? -highest() - 1 : 0; }

int64_t DataType::highest() const {
  if (kind == Kind::boolean) return 1;
  const uint32_t digits = std::min(63U, 8 * bytes - (kind == Kind::signed_integer ? 1 : 0));
  return static_cast<int64_t>((uint64_t{1} << digits) - 1);
}

const DataType* find_data_type(std::string_view name) {
  for (const std::string_view prefix : {"tl.", "torch."}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  const auto named = [](std::string_view wanted) -> const DataType* {
    for (const DataType& type : data_types) {
      if (type.name == wanted) return &type;
    }
    return nullptr;
  };
  const DataType* exact = named(name);
  return exact != nullptr ? exact : named(canonical_type_name(to_lower(name)));
}

const DataType* data_type(std::string_view name) {
  const DataType* type = find_data_type(name);
  if (type == nullptr) throw std::logic_error(fmt::format("unknown data type {}", name));
  return type;
}

Strings data_type_names() {
  return map_to_strings(data_types, [](const DataType& type) { return type.name; });
}

expr::Type ValueType::expression_type() const {
  if (is_pointer) return expr::Type::pointer;
  if (element->is_integer()) return expr::Type::integer;
  return element->kind == Kind::boolean ? expr::Type::boolean : expr::Type::real;
}

std::string ValueType::name() const {
  return fmt::format("{}{}{}", is_pointer ? "*" : "", is_const ? "const " : "", element->name);
}

std::string ValueType::c_name() const {
  const bool c_has_it = !element->c_name.empty();
  if (!is_pointer) return std::string(c_has_it ? element->c_name : "float");
  return fmt::format("{}{}*", is_const ? "const " : "", c_has_it ? element->c_name : "void");
}

}  // namespace precast

#include "languages/constants.hpp"

#include <fmt/format.h>

#include "base/match.hpp"
#include "expr/print.hpp"
#include "languages/python_source.hpp"

namespace precast::languages {

messages::Constant encode_constant(const manifest::Constant& constant,
                                   const manifest::TypeChoice& types, DtypeOwner owner) {
  using Kind = manifest::Constant::Kind;
  if (constant.kind == Kind::value) return encode_constant(constant.value);
  if (constant.kind == Kind::object)
    return messages::PythonObject{encode_reference(constant.object)};
  if (constant.kind == Kind::dtype) {
    const std::string name(manifest::resolve_data_type(constant.dtype, types)->name);
    if (owner == DtypeOwner::torch && !constant.dtype.value.starts_with("tl."))
      return messages::TorchDType{name};
    return messages::DType{name};
  }
  messages::Tuple tuple{};
  for (const manifest::Constant& item : constant.items)
    tuple.items.push_back(encode_constant(item, types, owner));
  return tuple;
}

messages::Constant encode_constant(const expr::Value& value) {
  switch (expr::type_of(value)) {
    case expr::Type::boolean: return std::get<bool>(value);
    case expr::Type::integer: return std::get<int64_t>(value);
    case expr::Type::string: return std::get<std::string>(value);
    case expr::Type::real: return messages::Float{fmt::format("{}", std::get<double>(value))};
    default: return {};
  }
}

messages::Constants encode_row(const manifest::SearchRow& row) {
  messages::Constants constants;
  for (const auto& [name, value] : row) constants[name.value] = encode_constant(value);
  return constants;
}

std::optional<expr::Value> value_of_constant(const messages::Constant& constant) {
  using Result = std::optional<expr::Value>;
  return match(
      constant, [](std::monostate none) -> Result { return none; },
      [](bool value) -> Result { return value; }, [](int64_t value) -> Result { return value; },
      [](const std::string& text) -> Result { return text; },
      [](const messages::DType& dtype) -> Result { return dtype.name; },
      [](const messages::Float& real) -> Result { return std::strtod(real.text.c_str(), nullptr); },
      [](const auto& /*other*/) -> Result { return std::nullopt; });
}

bool is_none(const messages::Constant& constant) {
  return std::holds_alternative<std::monostate>(constant);
}

std::string constant_text(const messages::Constant& constant) {
  if (const auto* dtype = std::get_if<messages::DType>(&constant)) return dtype->name;
  if (const auto value = value_of_constant(constant)) return expr::to_string(*value);
  if (const auto* tuple = std::get_if<messages::Tuple>(&constant))
    return "(" + join(map_to_strings(tuple->items, constant_text), ", ") + ")";
  const auto* object = std::get_if<messages::PythonObject>(&constant);
  return object != nullptr ? object->reference.name : to_text(messages::encode(constant));
}

}  // namespace precast::languages

#include "languages/constants.hpp"

#include <fmt/format.h>

#include "expr/print.hpp"
#include "languages/python_source.hpp"

namespace precast::frontend {

Json constant_json(const manifest::Constant& constant, const manifest::TypeChoice& types,
                   DtypeOwner owner) {
  using Kind = manifest::Constant::Kind;
  if (constant.kind == Kind::value) return constant_json(constant.value);
  if (constant.kind == Kind::object) return {{"python", reference_json(constant.object)}};
  if (constant.kind == Kind::dtype) {
    const bool is_torch = owner == DtypeOwner::torch && !constant.dtype.value.starts_with("tl.");
    return {{is_torch ? "torch_dtype" : "dtype",
             manifest::resolve_data_type(constant.dtype, types)->name}};
  }
  Json items = Json::array();
  for (const manifest::Constant& item : constant.items)
    items.push_back(constant_json(item, types, owner));
  return {{"tuple", items}};
}

Json constant_json(const expr::Value& value) {
  switch (expr::type_of(value)) {
    case expr::Type::boolean: return std::get<bool>(value);
    case expr::Type::integer: return std::get<int64_t>(value);
    case expr::Type::string: return std::get<std::string>(value);
    // JSON has no infinities.
    case expr::Type::real: return {{"float", fmt::format("{}", std::get<double>(value))}};
    default: return nullptr;
  }
}

std::optional<expr::Value> value_of_constant(const Json& constant) {
  if (constant.is_null()) return std::monostate{};
  if (constant.is_boolean()) return constant.get<bool>();
  if (constant.is_number_unsigned() && constant.get<uint64_t>() > INT64_MAX) return std::nullopt;
  if (constant.is_number_integer()) return constant.get<int64_t>();
  if (constant.is_string()) return constant.get<std::string>();
  if (constant.contains("dtype")) return constant["dtype"].get<std::string>();
  if (!constant.contains("float")) return std::nullopt;
  return std::strtod(constant["float"].get<std::string>().c_str(), nullptr);
}

std::string constant_text(const Json& constant) {
  if (constant.contains("dtype")) return constant["dtype"];
  if (const auto value = value_of_constant(constant)) return expr::to_string(*value);
  if (constant.contains("tuple")) {
    return "(" + join(map_to_strings(constant["tuple"], constant_text), ", ") + ")";
  }
  return constant.contains("python") ? constant["python"].value("name", "") : to_text(constant);
}

}  // namespace precast::frontend

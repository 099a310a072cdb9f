#include "tune/steps.hpp"

#include "languages/constants.hpp"
#include "program/dependencies.hpp"

namespace precast::tune {
namespace {

Expr substituted(const Expr& e, const expr::Values& values) {
  if (e.is_literal() || (contains(device_facts(), e) && !values.contains(e.text()))) return e;
  const std::vector<expr::Variable> variables = expr::variables_in(e);
  const bool asks_device =
      std::any_of(variables.begin(), variables.end(),
                  [&](const expr::Variable& v) { return !values.contains(v.name); });
  if (!asks_device) return Expr::literal(expr::evaluate(e, values).value);
  Exprs operands;
  for (const Expr& operand : e.operands()) operands.push_back(substituted(operand, values));
  return Expr::make(e.op(), operands);
}

Json address_json(const Expr& address, const expr::Values& values) {
  expr::Values from_zero = values;
  from_zero[expr::base_of(address).name] = int64_t{0};
  return {{"buffer", expr::base_of(address).name}, {"offset", number_json(address, from_zero)}};
}

Json numbers_json(const Exprs& expressions, const expr::Values& values) {
  Json all = Json::array();
  for (const Expr& e : expressions) all.push_back(number_json(e, values));
  return all;
}

Json argument_json(const ValueArgument& argument, const expr::Values& values) {
  if (argument.value.type() == expr::Type::none) return {{"type", "u64"}, {"value", 0}};
  Json json = argument.type.is_pointer ? address_json(argument.value, values)
                                       : Json{{"value", number_json(argument.value, values)}};
  json["type"] = argument.type.element->name;
  return json;
}

Json argument_json(const TensorMapArgument& map, const expr::Values& values) {
  // By CUtensorMapDataType.
  constexpr std::array types{"u8",   "u16",  "u32",  "i32",  "u64", "i64",
                             "fp16", "fp32", "fp64", "bf16", "fp32"};
  Json json = address_json(map.base, values);
  json.update({{"type", types.at(static_cast<size_t>(map.data_type) % types.size())},
               {"shape", numbers_json(map.shape, values)},
               {"stride_bytes", numbers_json(map.stride_bytes, values)},
               {"box", map.box},
               {"encoding", {map.data_type, map.swizzle, map.fill}}});
  return json;
}

Json step_json(const Launch& launch, const expr::Values& values) {
  Json json{{"kernel", launch.kernel->digest},
            {"grid", numbers_json({launch.grid.begin(), launch.grid.end()}, values)},
            {"arguments", Json::array()}};
  for (const Argument& argument : launch.arguments)
    json["arguments"].push_back(
        std::visit([&](const auto& a) { return argument_json(a, values); }, argument));
  return json;
}

Json step_json(const Fill& fill, const expr::Values& values) {
  return {{"fill", address_json(fill.address, values)},
          {"count", number_json(fill.count, values)},
          {"element_bytes", fill.element_bytes},
          {"pattern", fill.pattern}};
}

Json step_json(const Copy& copy, const expr::Values& values) {
  return {{"copy", address_json(copy.to, values)},
          {"from", address_json(copy.from, values)},
          {"bytes", number_json(copy.bytes, values)}};
}

}  // namespace

Json number_json(const Expr& e, const expr::Values& values) {
  const Expr left = substituted(e, values);
  return left.is_literal() ? languages::encode_constant(left.value()) : Json(left.text());
}

Json steps_json(const Variant& variant, const expr::Values& values) {
  Json steps = Json::array();
  for (const Step& step : variant.steps) {
    Json json = std::visit([&](const auto& each) { return step_json(each, values); }, step);
    json["writes"] = Json::array();
    for (const Access& access : accesses_of(step)) {
      if (access.is_written) json["writes"].push_back(access.buffer);
    }
    steps.push_back(std::move(json));
  }
  return steps;
}

Json temporaries_json(const std::vector<Temporary>& temporaries, const expr::Values& values) {
  Json json = Json::object();
  for (const Temporary& each : temporaries)
    json[each.name] = {{"bytes", number_json(each.bytes, values)}};
  return json;
}

Json kernel_json(const Kernel& kernel) {
  return {{"function", kernel.function},
          {"block", kernel.block},
          {"cluster", kernel.cluster},
          {"shared_bytes", kernel.shared_bytes},
          {"is_cooperative", kernel.is_cooperative}};
}

}  // namespace precast::tune

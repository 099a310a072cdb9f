#include "languages/triton/description.hpp"

#include "languages/python_source.hpp"

namespace precast::frontend::triton {
namespace {

Json texts_of(const Exprs& expressions) {
  return map_to_strings(expressions, [](const Expr& e) { return e.text(); });
}

// What is known only at run time goes as an expression, which the decorators then compute with.
Json stand_in_json(const CallArgument& actual) {
  if (actual.kind == CallArgument::Kind::constant) return {{"constant", actual.constant}};
  if (actual.kind == CallArgument::Kind::tuple) {
    Json items = Json::array();
    for (const CallArgument& item : actual.items) items.push_back(stand_in_json(item));
    return {{"items", items}, {"fields", actual.fields}};
  }
  if (actual.value.is_literal()) return {{"constant", constant_json(actual.value.value())}};
  Json json{{"expression", actual.value.text()}};
  switch (actual.value.type()) {
    case expr::Type::pointer: json["pointer"] = actual.type.element->name; break;
    case expr::Type::boolean: json["number"] = "bool"; break;
    case expr::Type::integer: json["number"] = "int"; break;
    default: json["number"] = "float"; break;
  }
  if (actual.kind == CallArgument::Kind::descriptor) {
    json.update({{"shape", texts_of(actual.shape)},
                 {"strides", texts_of(actual.strides)},
                 {"block", actual.block},
                 {"padding", actual.pads_with_nan ? "nan" : "zero"}});
  }
  return json;
}

}  // namespace

const KernelParameter* Description::find(const std::string& name) const {
  for (const KernelParameter& parameter : parameters) {
    if (parameter.name == name) return &parameter;
  }
  return nullptr;
}

const Json& Description::outcomes(size_t call) const {
  static const Json undecorated = Json::array({Json::object()});
  return answer->contains("calls") ? answer->at("calls").at(call) : undecorated;
}

Json describe_request(const manifest::VariantSpec& recipe, const Target& target,
                      std::span<const Call> calls) {
  Json encoded = Json::array();
  for (const Call& call : calls) {
    Json arguments = Json::object();
    for (const auto& [name, actual] : call.arguments) arguments[name] = stand_in_json(actual);
    encoded.push_back({{"arguments", arguments}, {"options", call.options}});
  }
  return {{"job", "triton.describe"},      {"source", reference_json(recipe.source)},
          {"target", target_json(target)}, {"skip_hooks", recipe.skipped_hooks},
          {"config", recipe.config},       {"calls", encoded}};
}

std::vector<KernelParameter> read_parameters(const Json& entries) {
  std::vector<KernelParameter> parameters;
  for (const Json& entry : entries) {
    KernelParameter& parameter = parameters.emplace_back(
        KernelParameter{entry.at("name"), entry.at("is_constexpr"), entry.at("annotation"),
                        entry.at("may_specialize"), entry.at("may_specialize_on_alignment"),
                        std::nullopt, entry.at("is_set_by_decorator")});
    if (entry.contains("default")) parameter.default_value.emplace(entry["default"]);
  }
  return parameters;
}

Description read_description(const worker::Answer& answer) {
  return {read_parameters(answer->at("parameters")), answer->at("options"), answer};
}

}  // namespace precast::frontend::triton

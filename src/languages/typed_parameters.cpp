#include "languages/typed_parameters.hpp"

#include <fmt/format.h>

namespace precast::frontend {
namespace {

// A value that the manifest computes takes the kernel's type. One that it declares must have it.
bool fits(const CallArgument& actual, const TypedParameter& parameter, const Task& task) {
  const ValueType& wanted = parameter.type;
  if (actual.kind != CallArgument::Kind::value || actual.type.is_pointer != wanted.is_pointer)
    return false;
  if (actual.type.element == wanted.element) return true;
  if (wanted.is_pointer) return parameter.is_loosely_typed;
  const auto* bound = find_named(task.recipe->bindings, parameter.name);
  const bool is_declared =
      bound != nullptr ? bound->value.type.has_value() : !actual.value.is_literal();
  return (!is_declared || parameter.is_loosely_typed) &&
         actual.value.type() <= wanted.expression_type();
}

}  // namespace

Expr value_for(const TypedParameter& parameter, const Task& task) {
  const std::string& name = parameter.name;
  const std::string& kernel = task.recipe->source.name.value;
  const auto given = task.call().arguments.find(name);
  if (given == task.call().arguments.end()) {
    throw wrong_input(task.recipe->name.location,
                      fmt::format("parameter `{}` of `{}` has no value", name, kernel),
                      fmt::format("add `{}: {}` to `signature`, or list it in `bind`", name,
                                  parameter.type.name()));
  }
  CallArgument actual = given->second;
  if (const auto constant = value_of_constant(actual.constant);
      constant && actual.kind == CallArgument::Kind::constant) {
    if (actual.constant.is_null() && parameter.type.is_pointer) return Expr::literal(*constant);
    actual = actual_of(Expr::literal(*constant), task.entry->point.program, actual.location);
  }
  if (!fits(actual, parameter, task)) {
    const std::string ours =
        actual.kind == CallArgument::Kind::value ? actual.type.name() : "not a number or a pointer";
    throw wrong_input(actual.location,
                      fmt::format("`{}` is {} here, but `{}` takes {}", name, ours, kernel,
                                  parameter.type.name()),
                      "make the two agree");
  }
  if (actual.type.is_const && !parameter.type.is_const) {
    throw Error(
        ExitStatus::failed,
        {{fmt::format("kernel `{}` may write to `{}`, which is declared `*const`", kernel, name),
          actual.location, "remove `const`"}});
  }
  return converted(actual.value, parameter.type);
}

Json constants_of(const Call& call) {
  Json constants = Json::object();
  for (const auto& [name, actual] : call.arguments) {
    if (actual.kind == CallArgument::Kind::constant) constants[name] = actual.constant;
  }
  return constants;
}

std::string settings_of(const Json& constants, const Strings& named) {
  Strings settings;
  for (const std::string& name : named) {
    if (constants.contains(name)) settings.push_back(name + "=" + constant_text(constants[name]));
  }
  return join(settings, ", ");
}

}  // namespace precast::frontend

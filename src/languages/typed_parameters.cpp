#include "languages/typed_parameters.hpp"

#include <fmt/format.h>

namespace precast::languages {
namespace {

// A value that the manifest computes is converted to the kernel's type. A value with a declared
// type must already have the kernel's type.
bool fits(const CallArgument& argument, const TypedParameter& parameter,
          const manifest::Binding* bound) {
  const ValueType& wanted = parameter.type;
  if (argument.kind != CallArgument::Kind::value || argument.type.is_pointer != wanted.is_pointer)
    return false;
  if (argument.type.element == wanted.element) return true;
  if (wanted.is_pointer) return parameter.is_loosely_typed;
  const bool is_declared =
      bound != nullptr ? bound->type.has_value() : !argument.value.is_literal();
  return (!is_declared || parameter.is_loosely_typed) &&
         argument.value.type() <= wanted.expression_type();
}

}  // namespace

Expr value_for(const TypedParameter& parameter, const DeclaredKernel& declared, const Call& call) {
  const std::string& name = parameter.name;
  const std::string& kernel = declared.spec->source.name.value;
  const auto given = call.arguments.find(name);
  if (given == call.arguments.end()) {
    throw wrong_input(declared.spec->name.location,
                      fmt::format("parameter `{}` of `{}` has no value", name, kernel),
                      fmt::format("add `{}: {}` to `signature`, or list it in `bind`", name,
                                  parameter.type.name()));
  }
  const auto* bound = find_named(declared.spec->bindings, name);
  return value_of_argument(parameter, given->second, bound != nullptr ? &bound->value : nullptr,
                           declared);
}

Expr value_of_argument(const TypedParameter& parameter, CallArgument argument,
                       const manifest::Binding* bound, const DeclaredKernel& declared) {
  const std::string& name = parameter.name;
  const std::string& kernel = declared.spec->source.name.value;
  if (const auto constant = value_of_constant(argument.constant);
      constant && argument.kind == CallArgument::Kind::constant) {
    if (is_none(argument.constant) && parameter.type.is_pointer) return Expr::literal(*constant);
    argument = argument_for(Expr::literal(*constant), declared.entry->program, argument.location);
  }
  if (!fits(argument, parameter, bound)) {
    const std::string ours = argument.kind == CallArgument::Kind::value
                                 ? argument.type.name()
                                 : "not a number or a pointer";
    throw wrong_input(argument.location,
                      fmt::format("`{}` is {} here, but `{}` takes {}", name, ours, kernel,
                                  parameter.type.name()),
                      "make the two agree");
  }
  if (argument.type.is_const && !parameter.type.is_const) {
    throw Error(
        ExitStatus::failed,
        {{fmt::format("kernel `{}` may write to `{}`, which is declared `*const`", kernel, name),
          argument.location, "remove `const`"}});
  }
  return converted(argument.value, parameter.type);
}

std::string settings_of(const messages::Constants& constants, const Strings& named) {
  Strings settings;
  for (const std::string& name : named) {
    if (constants.contains(name))
      settings.push_back(name + "=" + constant_text(constants.at(name)));
  }
  return join(settings, ", ");
}

}  // namespace precast::languages

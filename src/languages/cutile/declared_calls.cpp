#include "languages/cutile/declared_calls.hpp"

#include <fmt/format.h>

#include "languages/cutile/arrays.hpp"
#include "languages/cutile/compilation.hpp"
#include "languages/defined_names.hpp"

namespace precast::languages::cutile {
namespace {

using messages::cutile::Description;
using messages::cutile::Parameter;

CallArgument as_constant(CallArgument argument, const std::string& name) {
  for (CallArgument& item : argument.items) item = as_constant(std::move(item), name);
  if (argument.kind == CallArgument::Kind::constant || argument.kind == CallArgument::Kind::tuple)
    return argument;
  if (!argument.value.is_literal()) {
    throw wrong_input(
        argument.location,
        fmt::format("`{}` is a ct.Constant, and this is known only at run time", name),
        "give it in `constants`, or list its values in `specialize`");
  }
  return {.location = argument.location, .constant = encode_constant(argument.value.value())};
}

// A number is passed at run time even if the manifest fixes it, as `ct.launch` would pass it.
CallArgument as_passed(CallArgument argument, const std::string& name, const Program& program) {
  if (is_bound_array(argument)) return complete_array(std::move(argument), program);
  if (argument.type.is_pointer) {
    throw wrong_input(argument.location,
                      fmt::format("cuTile takes an array for `{}`, with its shape", name),
                      fmt::format(R"(write bind.{} = {{ array = "{}", shape = "rows, cols" }})",
                                  name, expr::base_of(argument.value).name));
  }
  if (argument.kind == CallArgument::Kind::constant) {
    const std::optional<expr::Value> value = value_of_constant(argument.constant);
    if (!value || std::holds_alternative<std::string>(*value)) return argument;
    return argument_for(Expr::literal(*value), program, argument.location);
  }
  argument.fields.clear();
  for (CallArgument& item : argument.items) item = as_passed(std::move(item), name, program);
  return argument;
}

CallArgument argument_of(const Parameter& parameter, const DeclaredKernel& kernel,
                         const Call& call) {
  const auto given = call.arguments.find(parameter.name);
  if (given == call.arguments.end()) {
    throw wrong_input(kernel.spec->name.location,
                      fmt::format("parameter `{}` of `{}` has no value", parameter.name,
                                  kernel.spec->source.name.value),
                      parameter.is_constant ? "add it to `constants`"
                                            : "add it to `signature`, or list it in `bind`");
  }
  return parameter.is_constant ? as_constant(given->second, parameter.name)
                               : as_passed(given->second, parameter.name, kernel.entry->program);
}

// A row of `search` gives its values as constants, so a constant may also name an option.
messages::Constants options_of(const DeclaredKernel& kernel, const Call& call,
                               const Strings& parameters, const Strings& known) {
  for (const auto& [name, value] : kernel.spec->literal_options) {
    if (contains(known, name.value)) continue;
    throw wrong_input(name.location, fmt::format("cuTile has no option `{}`", name.value),
                      suggest(name.value, known));
  }
  messages::Constants options = call.options;
  std::erase_if(options, [&](const auto& option) { return !contains(known, option.first); });
  for (const auto& [name, value] : constants_of(call)) {
    if (contains(known, name) && !contains(parameters, name)) options[name] = value;
  }
  return options;
}

}  // namespace

KernelCall declared_call(const DeclaredKernel& kernel, const Call& call) {
  const auto& [parameters, options] = kernel.description.result<Description>();
  const Strings names = map_to_strings(parameters, [](const Parameter& p) { return p.name; });
  check_defined_names(*kernel.entry->kernel, *kernel.spec, concatenate({names, options}));
  KernelCall result{std::make_shared<TileKernel>(
      messages::cutile::Compile{.source = encode_reference(kernel.spec->source),
                                .target = encode_target(*kernel.target),
                                .arguments = {},
                                .options = options_of(kernel, call, names, options)},
      names, resolve_grid(kernel.spec->grid, call.scope), *kernel.target)};
  for (const Parameter& parameter : parameters)
    result.arguments.push_back(argument_of(parameter, kernel, call));
  result.kernel->limit_hints(result.arguments);
  return result;
}

}  // namespace precast::languages::cutile

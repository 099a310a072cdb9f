#include "export/function/case_tracer.hpp"

#include <fmt/format.h>

#include <set>
#include "export/kernel/tuned.hpp"

#include "expr/print.hpp"
#include "expr/reasoning.hpp"
#include "manifest/function_interface.hpp"

namespace precast::frontend::function {
namespace {

using expr::Op;
using manifest::ArgumentSpec;

// As a tree, so that the worker has nothing to parse.
Json formula_json(const Expr& e, const Location& location) {
  if (e.is_integer_literal()) return e.as_integer();
  if (e.op() == Op::variable && e.type() == expr::Type::integer) return e.text();
  if (e.type() != expr::Type::integer || e.op() == Op::conditional || e.op() == Op::invert ||
      e.op() == Op::to_int || e.op() == Op::truncating_divide || e.op() == Op::truncating_modulo) {
    throw wrong_input(location, fmt::format("`{}` cannot stand in a size", e.text()),
                      "a size is arithmetic on integers, with cdiv, min, max and next_pow2");
  }
  Json tree = Json::array({expr::spelling_of(e.op())});
  for (const Expr& operand : e.operands()) tree.push_back(formula_json(operand, location));
  return tree;
}

Json formulas_json(const std::vector<expr::Syntax>& sizes, const expr::Scope& scope) {
  Json formulas = Json::array();
  for (const expr::Syntax& size : sizes) {
    formulas.push_back(formula_json(expr::resolve_integer(size, scope), size.location));
  }
  return formulas;
}

std::set<std::string> names_in_sizes(const std::vector<const ArgumentSpec*>& arguments) {
  std::set<std::string> names;
  for (const ArgumentSpec* argument : arguments) {
    for (const auto* list : {&argument->sizes, &argument->strides}) {
      for (const expr::Syntax& size : *list) {
        for (std::string& name : expr::names_in(size)) names.insert(std::move(name));
      }
    }
  }
  return names;
}

Json constants_json(const manifest::Table<manifest::Constant>& constants,
                    const manifest::TypeChoice& types, DtypeOwner owner) {
  Json encoded = Json::object();
  for (const auto& [name, constant] : constants)
    encoded[name.value] = constant_json(constant, types, owner);
  return encoded;
}

Json variable_json(const manifest::Reference& variable) {
  return variable.container.value.empty() ? Json{{"name", variable.name.value}}
                                          : reference_json(variable);
}

}  // namespace

Subject::Subject(const manifest::EntryPoint& entry, const Target& target, Case where,
                 fs::path project, bool follows_sm_count)
    : entry_(&entry),
      target_(&target),
      where_(std::move(where)),
      project_(std::move(project)),
      scope_(manifest::function_scope(entry, where_.scope)),
      domain_(manifest::function_domain(entry, scope_)) {
  const std::string& sm_count = device_sm_count().text();
  if (find_named(spec().extents, sm_count) == nullptr) domain_.push_back(sm_count_limit());
  if (!follows_sm_count) scope_[sm_count] = Expr::integer(target.sm_count);
  for (auto& [name, value] : scope_) {
    if (value.type() == expr::Type::pointer) value = Expr::of({.name = name, .type = value.type()});
  }
}

Expr Subject::sm_count_limit() {
  constexpr int64_t most_multiprocessors = 512;
  return Expr::make(Op::less_equal, {device_sm_count(), Expr::integer(most_multiprocessors)});
}

expr::Values Subject::plain_values() const {
  constexpr int64_t aligned_address = int64_t{1} << 32;
  expr::Values values{{device_sm_count().text(), int64_t{target_->sm_count}},
                      {device_shared_memory().text(), int64_t{target_->shared_bytes}}};
  for (const Parameter& parameter : program().parameters) {
    switch (parameter.type.expression_type()) {
      case expr::Type::pointer: values[parameter.name] = aligned_address; break;
      case expr::Type::boolean: values[parameter.name] = false; break;
      case expr::Type::real: values[parameter.name] = 1.0; break;
      default: values[parameter.name] = int64_t{1}; break;
    }
  }
  return values;
}

std::string Subject::describe(const expr::Values& values) const {
  Strings parts = where_.labels;
  for (const Parameter& parameter : program().parameters) {
    if (parameter.type.is_pointer || scope_.at(parameter.name).is_literal()) continue;
    parts.push_back(parameter.name + "=" + expr::to_string(values.at(parameter.name)));
  }
  return join(parts, ", ");
}

bool Subject::is_absent(const ArgumentSpec& argument) const {
  return scope_.at(argument.name.value).type() == expr::Type::none;
}

Json Subject::tensor_json(const ArgumentSpec& tensor, const expr::Values& values) const {
  const std::string& name = tensor.name.value;
  return {{"name", name},
          {"type", program().find_parameter(name)->type.element->name},
          {"sizes", formulas_json(tensor.sizes, scope_)},
          {"strides", formulas_json(tensor.strides, scope_)},
          {"address", std::get<int64_t>(values.at(name))},
          {"is_mutable", tensor.is_mutable}};
}

Json Subject::argument_json(const ArgumentSpec& argument, const expr::Values& values) const {
  const std::string& name = argument.name.value;
  if (is_absent(argument)) return {{"name", name}, {"constant", nullptr}};
  if (argument.kind == ArgumentSpec::Kind::tensor) return tensor_json(argument, values);
  const Expr& value = scope_.at(name);
  return {{"name", name}, {"formula", value.is_literal() ? Json(value.as_integer()) : Json(name)}};
}

Json Subject::result_json(const ArgumentSpec& result, const expr::Values& values) const {
  const bool is_bare = result.kind == ArgumentSpec::Kind::bare;
  if ((is_bare && result.name.value == "_") || is_absent(result)) return nullptr;
  Json json = is_bare ? Json{{"name", result.name.value}} : tensor_json(result, values);
  std::vector<const ArgumentSpec*> inputs = spec().c_arguments();
  std::erase_if(inputs, [&](const ArgumentSpec* argument) { return spec().is_output(*argument); });
  const std::set<std::string> given = names_in_sizes(inputs);
  for (const std::string& name : names_in_sizes({&result})) {
    const Parameter* parameter = program().find_parameter(name);
    if (parameter != nullptr && parameter->is_dimension && !given.contains(name))
      json["has_own_dimension"] = true;
  }
  json.update({{"is_input", is_bare}, {"is_optional", result.type.is_optional}});
  return json;
}

// One that is spare has a use in the manifest, so the function need not take it.
Json Subject::arguments_json(const expr::Values& values) const {
  std::set<std::string> spare = names_in_sizes(spec().c_arguments());
  for (const manifest::Replacement& replacement : spec().replacements) {
    for (const Text& name : replacement.inputs) spare.insert(name.value);
  }
  if (const auto& requirement = spec().requirement) {
    for (std::string& name : expr::names_in(*requirement)) spare.insert(std::move(name));
  }
  Json arguments = Json::array();
  for (const ArgumentSpec& input : spec().inputs) {
    arguments.push_back(argument_json(input, values));
    if (input.kind == ArgumentSpec::Kind::tensor && spec().replacements.empty())
      spare.erase(input.name.value);
  }
  for (const manifest::BoundState& bound : spec().state) spare.insert(bound.input.value);
  for (const auto& [name, constant] : spec().constants) {
    arguments.push_back({{"name", name.value},
                         {"constant", constant_json(constant, entry_->types, DtypeOwner::torch)}});
  }
  for (const Parameter& parameter : program().parameters) {
    if (!parameter.is_dimension) continue;
    arguments.push_back(
        {{"name", parameter.name}, {"formula", formula_json(scope_.at(parameter.name), {})}});
  }
  for (Json& argument : arguments) argument["is_spare"] = spare.contains(argument["name"]);
  return arguments;
}

Json Subject::variables_json(const expr::Values& values) const {
  Json variables = Json::object();
  for (const auto& [name, variable] : scope_) {
    if (variable.op() != Op::variable || variable.type() == expr::Type::pointer) continue;
    Json& json = variables[name] = {{"value", constant_json(values.at(name))}};
    if (variable.type() != expr::Type::integer) continue;
    const expr::Range range = expr::range_under(variable, domain_);
    json.update({{"low", range.low}, {"high", range.high}});
  }
  return variables;
}

Json Subject::trace_request(const expr::Values& values, const ConfigChoices& choices) const {
  Json request{{"job", "function.trace"},
               {"needs", Json::array({"torch"})},
               {"source", reference_json(spec().source)},
               {"target", target_json(*target_)},
               {"variables", variables_json(values)},
               {"sm_count", formula_json(scope_.at(device_sm_count().text()), {})},
               {"arguments", arguments_json(values)},
               {"init", constants_json(spec().init, entry_->types, DtypeOwner::torch)},
               {"weights", Json::array()},
               {"returns", Json::array()},
               {"replace", Json::array()},
               {"configs", Json::object()},
               {"choices", Json::object()}};
  for (const ArgumentSpec& weight : spec().weights)
    request["weights"].push_back(argument_json(weight, values));
  for (const ArgumentSpec& result : spec().results)
    request["returns"].push_back(result_json(result, values));
  for (const auto& [helper, inputs] : spec().replacements) {
    request["replace"].push_back(
        {{"helper", reference_json(helper)},
         {"inputs", map_to_strings(inputs, [](const Text& t) { return t.value; })}});
  }
  for (const auto& [variable, input] : spec().state)
    request["state"].push_back({{"variable", variable_json(variable)}, {"input", input.value}});
  for (const manifest::Reference& variable : spec().scratch)
    request["scratch"].push_back(variable_json(variable));
  for (const auto& [kernel, settings] : spec().configs) {
    request["configs"][kernel.value] = constants_json(settings, entry_->types, DtypeOwner::triton);
  }
  if (spec().fuses) request["fuses"] = true;
  if (!preferred_.is_null()) request["preferred"] = preferred_;
  for (const auto& [kernel, rows] : spec().search) {
    for (const manifest::SearchRow& row : rows)
      request["search"][kernel.value].push_back(row_json(row));
  }
  for (const auto& [launch, index] : choices) request["choices"][std::to_string(launch)] = index;
  return request;
}

Expr Subject::read(const Json& text) const {
  return expr::resolve(expr::parse(Text::standalone(spec().source.text(), text)), scope_);
}

Location Subject::locate(const Json& place) const {
  return location_in_python(place, project_, spec().source.name.location);
}

Error Subject::error(const Json& failure, const expr::Values& values) const {
  const Error plain = error_from_worker(
      failure, {spec().name.value, &spec().source, target_, project_, "function"});
  Diagnostic diagnostic = plain.diagnostics().front();
  const std::string sizes = describe(values);
  if (plain.status() == ExitStatus::failed && !sizes.empty())
    diagnostic.details += ", with " + sizes;
  if (!failure.contains("declaration")) return {plain.status(), {diagnostic}};

  diagnostic.location = spec().source.name.location;
  for (const ArgumentSpec* argument : spec().c_arguments()) {
    if (argument->name.value == failure["declaration"].get<std::string>())
      diagnostic.location = argument->name.location;
  }
  for (const auto& [variable, input] : spec().state) {
    if (variable.name.value == failure["declaration"].get<std::string>())
      diagnostic.location = variable.name.location;
  }
  if (const auto* constant =
          find_named(spec().constants, failure["declaration"].get<std::string>())) {
    diagnostic.location = constant->name.location;
  }
  return {ExitStatus::wrong_input, {diagnostic}};
}

}  // namespace precast::frontend::function

#include "export/function/function_case.hpp"

#include <fmt/format.h>

#include <set>

#include "expr/print.hpp"
#include "expr/reasoning.hpp"
#include "manifest/function_interface.hpp"
#include "manifest/read_model.hpp"

namespace precast::exporter::function {
namespace {

using expr::Op;
using languages::DtypeOwner;
using languages::encode_constant;
using languages::encode_reference;
using manifest::ArgumentSpec;
using messages::trace::Formula;

// Encodes a size as a tree, so that the worker does not have to parse it.
Formula encode_formula(const Expr& e, const Location& location) {
  if (e.is_integer_literal()) return e.as_integer();
  if (e.op() == Op::variable && e.type() == expr::Type::integer) return e.text();
  if (e.type() != expr::Type::integer || e.op() == Op::conditional || e.op() == Op::invert ||
      e.op() == Op::to_int || e.op() == Op::truncating_divide || e.op() == Op::truncating_modulo) {
    throw wrong_input(location, fmt::format("`{}` is not allowed in a size", e.text()),
                      "a size is arithmetic on integers, with cdiv, min, max and next_pow2");
  }
  messages::trace::Arithmetic tree{std::string(expr::spelling_of(e.op())), {}};
  for (const Expr& operand : e.operands())
    tree.operands.push_back(encode_formula(operand, location));
  return tree;
}

std::vector<Formula> encode_formulas(const std::vector<expr::Syntax>& sizes,
                                     const expr::Scope& scope) {
  std::vector<Formula> formulas;
  for (const expr::Syntax& size : sizes) {
    formulas.push_back(encode_formula(expr::resolve_integer(size, scope), size.location));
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

messages::Constants encode_constants(const manifest::Table<manifest::Constant>& constants,
                                     const manifest::TypeChoice& types, DtypeOwner owner) {
  messages::Constants encoded;
  for (const auto& [name, constant] : constants)
    encoded[name.value] = encode_constant(constant, types, owner);
  return encoded;
}

std::vector<messages::trace::Operand> encode_operands(const std::vector<ArgumentSpec>& arguments,
                                                      const Program& operands) {
  expr::Scope scope;
  for (const Parameter& parameter : operands.parameters)
    scope[parameter.name] = Expr::of(parameter.variable());
  std::vector<messages::trace::Operand> encoded;
  for (const ArgumentSpec& argument : arguments) {
    const std::string type(operands.find_parameter(argument.name.value)->type.element->name);
    encoded.push_back({argument.name.value, type, {}, argument.type.is_optional});
    if (argument.kind != ArgumentSpec::Kind::tensor) continue;
    encoded.back().tensor = {encode_formulas(argument.sizes, scope),
                             encode_formulas(argument.strides, scope), type, 0,
                             argument.is_mutable};
  }
  return encoded;
}

messages::trace::Operator encode_operator(const manifest::OperatorSpec& spec) {
  messages::trace::Operator encoded{
      .name = spec.interface.name.value,
      .qualified_name = spec.qualified_name.value,
      .is_callback = spec.is_callback(),
      .inputs = encode_operands(spec.interface.inputs, spec.operands),
      .results = encode_operands(spec.interface.results, spec.operands),
      .constants = encode_constants(spec.interface.constants, {}, DtypeOwner::torch)};
  if (spec.python) encoded.python = encode_reference(*spec.python);
  for (const Parameter& parameter : spec.operands.parameters) {
    if (parameter.is_dimension) encoded.dimensions.push_back(parameter.name);
  }
  return encoded;
}

messages::Reference encode_variable(const manifest::Reference& variable) {
  return variable.container.value.empty() ? messages::Reference{variable.name.value}
                                          : encode_reference(variable);
}

}  // namespace

FunctionCase::FunctionCase(const manifest::EntryPoint& entry, const Target& target, Case where,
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

messages::Reference source_of(const manifest::FunctionSpec& function) {
  if (!function.model || !function.model->pretrained) return encode_reference(function.source);
  if (manifest::is_config_of_timm(function.model->config))
    return {.name = "create_model", .module = "timm"};
  return {.name = "PreTrainedModel", .module = "transformers.modeling_utils"};
}

Expr FunctionCase::address_of(const messages::trace::Weight& weight) const {
  if (weight.staged_at)
    return Expr::make(Op::add, {scope_.at(staging_parameter), Expr::integer(*weight.staged_at)});
  const int64_t offset = weights_->offset_of(weight, spec().model->name.location);
  return Expr::make(Op::add, {scope_.at(weights_parameter), Expr::integer(offset)});
}

Expr FunctionCase::sm_count_limit() {
  constexpr int64_t most_multiprocessors = 512;
  return Expr::make(Op::less_equal, {device_sm_count(), Expr::integer(most_multiprocessors)});
}

expr::Values FunctionCase::plain_values() const {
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

std::string FunctionCase::describe(const expr::Values& values) const {
  Strings parts = where_.labels;
  for (const Parameter& parameter : program().parameters) {
    if (parameter.type.is_pointer || scope_.at(parameter.name).is_literal()) continue;
    if (parameter.reading && values.at(parameter.name) == expr::Value(int64_t{1})) continue;
    parts.push_back(parameter.name + "=" + expr::to_string(values.at(parameter.name)));
  }
  return join(parts, ", ");
}

bool FunctionCase::is_absent(const ArgumentSpec& argument) const {
  return scope_.at(argument.name.value).type() == expr::Type::none;
}

messages::trace::TensorInput FunctionCase::encode_tensor(const ArgumentSpec& tensor,
                                                         const expr::Values& values) const {
  const std::string& name = tensor.name.value;
  return {.sizes = encode_formulas(tensor.sizes, scope_),
          .strides = encode_formulas(tensor.strides, scope_),
          .type = std::string(program().find_parameter(name)->type.element->name),
          .address = std::get<int64_t>(values.at(name)),
          .is_mutable = tensor.is_mutable};
}

messages::trace::HostInput FunctionCase::encode_host_array(const ArgumentSpec& array) const {
  const DataType& element = *program().find_parameter(array.name.value)->type.element;
  messages::trace::HostInput encoded{
      encode_formulas(array.sizes, scope_).at(0), std::string(element.name), {}};
  for (const Parameter& parameter : program().parameters) {
    if (parameter.reading && parameter.reading->array == array.name.value)
      encoded.readings[parameter.reading->kind] = encode_formula(scope_.at(parameter.name), {});
  }
  return encoded;
}

messages::trace::Input FunctionCase::encode_input(const ArgumentSpec& argument,
                                                  const expr::Values& values) const {
  const std::string& name = argument.name.value;
  if (is_absent(argument)) return {name, messages::ConstantArgument{}};
  if (argument.is_on_host) return {name, encode_host_array(argument)};
  if (argument.kind == ArgumentSpec::Kind::tensor) return {name, encode_tensor(argument, values)};
  const Expr& value = scope_.at(name);
  return {name, messages::trace::NumberInput{value.is_literal() ? Formula(value.as_integer())
                                                                : Formula(name)}};
}

std::optional<messages::trace::Result> FunctionCase::encode_result(
    const ArgumentSpec& result, const expr::Values& values) const {
  const bool is_bare = result.kind == ArgumentSpec::Kind::bare;
  if ((is_bare && result.name.value == "_") || is_absent(result)) return std::nullopt;
  messages::trace::Result encoded{result.name.value, {}, result.type.is_optional};
  if (!is_bare) encoded.tensor = encode_tensor(result, values);
  std::vector<const ArgumentSpec*> inputs = spec().c_arguments();
  std::erase_if(inputs, [&](const ArgumentSpec* argument) { return spec().is_output(*argument); });
  const std::set<std::string> given = names_in_sizes(inputs);
  for (const std::string& name : names_in_sizes({&result})) {
    const Parameter* parameter = program().find_parameter(name);
    encoded.has_own_dimension |=
        parameter != nullptr && parameter->is_dimension && !given.contains(name);
  }
  return encoded;
}

std::vector<messages::trace::Input> FunctionCase::encode_arguments(
    const expr::Values& values) const {
  std::set<std::string> used_by_manifest = names_in_sizes(spec().c_arguments());
  for (const manifest::Replacement& replacement : spec().replacements) {
    for (const Text& name : replacement.inputs) used_by_manifest.insert(name.value);
  }
  if (const auto& requirement = spec().requirement) {
    for (std::string& name : expr::names_in(*requirement)) used_by_manifest.insert(std::move(name));
  }
  std::vector<messages::trace::Input> arguments;
  for (const ArgumentSpec& input : spec().inputs) {
    if (input.is_model) continue;
    arguments.push_back(encode_input(input, values));
    arguments.back().path = input.path;
    if (input.kind == ArgumentSpec::Kind::tensor && spec().replacements.empty())
      used_by_manifest.erase(input.name.value);
  }
  for (const manifest::BoundState& bound : spec().state) used_by_manifest.insert(bound.input.value);
  for (const auto& [name, constant] : spec().constants) {
    arguments.push_back(
        {manifest::c_name_of(name.value),
         messages::ConstantArgument{encode_constant(constant, entry_->types, DtypeOwner::torch)}});
    if (arguments.back().name != name.value) arguments.back().path = name.value;
  }
  for (const auto& [name, size] : spec().model ? spec().model->sizes : ModelSizes{}) {
    arguments.push_back({name, messages::ConstantArgument{size}});
    used_by_manifest.insert(name);
  }
  for (const Parameter& parameter : program().parameters) {
    if (!parameter.is_dimension) continue;
    arguments.push_back({parameter.name, messages::trace::NumberInput{
                                             encode_formula(scope_.at(parameter.name), {})}});
  }
  for (messages::trace::Input& argument : arguments)
    argument.is_optional_to_take = used_by_manifest.contains(argument.name);
  return arguments;
}

std::map<std::string, messages::trace::Variable> FunctionCase::encode_variables(
    const expr::Values& values) const {
  std::map<std::string, messages::trace::Variable> variables;
  for (const auto& [name, variable] : scope_) {
    if (variable.op() != Op::variable || variable.type() == expr::Type::pointer) continue;
    messages::trace::Variable& encoded = variables[name] = {encode_constant(values.at(name))};
    if (variable.type() != expr::Type::integer) continue;
    const expr::Range range = expr::range_under(variable, domain_);
    encoded.low = range.low;
    encoded.high = range.high;
  }
  return variables;
}

messages::trace::Request FunctionCase::trace_request(const expr::Values& values,
                                                     const ConfigChoices& choices) const {
  messages::trace::Request request{
      .source = source_of(spec()),
      .target = languages::encode_target(*target_),
      .variables = encode_variables(values),
      .sm_count = encode_formula(scope_.at(device_sm_count().text()), {}),
      .arguments = encode_arguments(values),
      .init = encode_constants(spec().init, entry_->types, DtypeOwner::torch),
      .fuses = spec().fuses,
      .preferred = preferred_};
  for (const ArgumentSpec& weight : spec().weights)
    request.weights.push_back(encode_input(weight, values));
  for (const ArgumentSpec& result : spec().results)
    request.returns.push_back(encode_result(result, values));
  for (const auto& [helper, inputs] : spec().replacements)
    request.replace.push_back(
        {encode_reference(helper), map_to_strings(inputs, [](const Text& t) { return t.value; })});
  for (const auto& [variable, input] : spec().state)
    request.state.push_back({encode_variable(variable), input.value});
  for (const manifest::Reference& variable : spec().scratch)
    request.scratch.push_back(encode_variable(variable));
  if (const auto& model = spec().model) {
    request.model = {
        spec().method,         model->config,
        model->class_name,     model->type != nullptr ? std::string(model->type->name) : "",
        model->generates_text, model->quantization,
        overlaps_launches(),   model->code,
        model->probe_sizes};
  }
  for (const auto& [path, name] : spec().classes) {
    auto& encoded = request.classes[path.value] = name.name.value;
    if (!name.container.value.empty()) encoded = encode_reference(name);
  }
  for (const auto& each : spec().operators) request.operators.push_back(encode_operator(*each));
  for (const auto& [kernel, settings] : spec().configs)
    request.configs[kernel.value] = encode_constants(settings, entry_->types, DtypeOwner::triton);
  for (const auto& [kernel, rows] : spec().search) {
    for (const manifest::SearchRow& row : rows)
      request.search[kernel.value].push_back(languages::encode_row(row));
  }
  for (const auto& [kernel, names] : spec().at_run_time)
    request.at_run_time[kernel.value] =
        map_to_strings(names, [](const Text& t) { return t.value; });
  for (const auto& [launch, index] : choices) request.choices[std::to_string(launch)] = index;
  return request;
}

worker::Job FunctionCase::trace_job(const expr::Values& values,
                                    const ConfigChoices& choices) const {
  return {worker::make_request(trace_request(values, choices), {"torch"}),
          fmt::format("tracing {} for {}", program().name, target_->name)};
}

Expr FunctionCase::read(const std::string& text) const {
  return expr::resolve(expr::parse(Text::standalone(spec().source.text(), text)), scope_);
}

Location FunctionCase::locate(const std::optional<messages::Place>& place) const {
  return languages::location_in_python(place, project_, spec().source.name.location);
}

Error FunctionCase::error(const messages::Problem& problem, const expr::Values& values) const {
  const Error plain = languages::error_from_worker(
      problem, {spec().name.value, &spec().source, target_, project_, "function"});
  Diagnostic diagnostic = plain.diagnostics().front();
  const std::string sizes = describe(values);
  if (plain.status() == ExitStatus::failed && !sizes.empty())
    diagnostic.details += ", with " + sizes;
  if (!problem.declaration) return {plain.status(), {diagnostic}};

  const std::string& declared = *problem.declaration;
  diagnostic.location = spec().source.name.location;
  for (const ArgumentSpec* argument : spec().c_arguments()) {
    if (argument->name.value == declared) diagnostic.location = argument->name.location;
  }
  for (const auto& [variable, input] : spec().state) {
    if (variable.name.value == declared) diagnostic.location = variable.name.location;
  }
  for (const auto& [name, constant] : spec().constants) {
    if (manifest::c_name_of(name.value) == declared) diagnostic.location = name.location;
  }
  for (const auto& each : spec().operators) {
    if ("operator." + each->interface.name.value == declared)
      diagnostic.location = each->qualified_name.location;
  }
  return {ExitStatus::wrong_input, {diagnostic}};
}

}  // namespace precast::exporter::function

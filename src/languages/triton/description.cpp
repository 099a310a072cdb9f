#include "languages/triton/description.hpp"

namespace precast::languages::triton {
namespace {

Strings texts_of(const Exprs& expressions) {
  return map_to_strings(expressions, [](const Expr& e) { return e.text(); });
}

messages::triton::Placeholder placeholder_for(const CallArgument& argument) {
  using messages::triton::NumberKind;
  const Expr& value = argument.value;
  if (argument.kind == CallArgument::Kind::constant)
    return messages::ConstantArgument{argument.constant};
  if (argument.kind == CallArgument::Kind::tuple) {
    messages::triton::TuplePlaceholder tuple{{}, argument.fields};
    for (const CallArgument& item : argument.items) tuple.items.push_back(placeholder_for(item));
    return tuple;
  }
  if (value.is_literal()) return messages::ConstantArgument{encode_constant(value.value())};
  if (value.type() != expr::Type::pointer) {
    const NumberKind kind = value.type() == expr::Type::boolean   ? NumberKind::bool_
                            : value.type() == expr::Type::integer ? NumberKind::int_
                                                                  : NumberKind::float_;
    return messages::triton::NumberPlaceholder{kind, value.text()};
  }
  messages::triton::PointerPlaceholder pointer{std::string(argument.type.element->name),
                                               value.text()};
  if (argument.kind != CallArgument::Kind::descriptor) return pointer;
  return messages::triton::DescriptorPlaceholder{pointer, texts_of(argument.shape),
                                                 texts_of(argument.strides), argument.block,
                                                 argument.pads_with_nan};
}

}  // namespace

worker::Job description_job(const manifest::VariantSpec& spec, const Target& target,
                            std::span<const Call> calls) {
  messages::triton::Describe request{
      encode_reference(spec.source), encode_target(target), spec.skipped_hooks, spec.config, {}};
  for (const Text& name : spec.at_run_time) request.at_run_time.push_back(name.value);
  for (const Call& call : calls) {
    request.calls.push_back({{}, call.options});
    for (const auto& [name, argument] : call.arguments)
      request.calls.back().arguments[name] = placeholder_for(argument);
  }
  // Each call is then compiled with hints and without.
  return {.request = worker::make_request(request), .followers = 2 * calls.size()};
}

const KernelParameter* find_parameter(const Description& description, const std::string& name) {
  for (const KernelParameter& parameter : description.parameters) {
    if (parameter.name == name) return &parameter;
  }
  return nullptr;
}

Strings parameter_names(const manifest::Reference& source, const Target& target,
                        const fs::path& project, worker::JobRunner& runner) {
  check_source_exists(source, project);
  worker::Job job = description_job({.name = source.name, .source = source}, target, {});
  job.activity = "importing " + source.name.value;
  const worker::Answer answer = runner.run({job}).front();
  if (const messages::Problem* problem = answer.problem())
    throw error_from_worker(*problem, {source.name.value, &source, &target, project});
  return map_to_strings(answer.result<Description>().parameters,
                        [](const KernelParameter& parameter) { return parameter.name; });
}

}  // namespace precast::languages::triton

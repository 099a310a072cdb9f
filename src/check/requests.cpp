#include "check/requests.hpp"

#include "export/function/function_case.hpp"
#include "languages/constants.hpp"
#include "languages/python_source.hpp"

namespace precast::check {
namespace {

std::optional<messages::Reference> encode_existing(
    const std::optional<manifest::Reference>& reference, const fs::path& project) {
  if (!reference) return std::nullopt;
  languages::check_source_exists(*reference, project);
  return languages::encode_reference(*reference);
}

// The constants that are equal in every variant. The result must not depend on the others.
messages::Constants shared_constants(const manifest::EntryPoint& entry) {
  const auto constants_of = [&](const manifest::VariantSpec& variant) {
    messages::Constants constants;
    for (const auto& [name, constant] : variant.constants) {
      constants[name.value] =
          languages::encode_constant(constant, entry.types, languages::DtypeOwner::torch);
    }
    return constants;
  };
  messages::Constants shared = constants_of(entry.kernel->variants.front());
  for (const manifest::VariantSpec& variant : entry.kernel->variants) {
    const messages::Constants own = constants_of(variant);
    std::erase_if(shared, [&](const auto& constant) {
      const auto found = own.find(constant.first);
      return found == own.end() || found->second != constant.second;
    });
  }
  return shared;
}

}  // namespace

messages::check::EntryPoint encode_entry(const manifest::EntryPoint& entry, const Program& program,
                                         const Target& target, const fs::path& project) {
  const manifest::TestSpec& test = entry.test();
  messages::check::EntryPoint encoded{.name = program.name,
                                      .parameters = {},
                                      .inputs = encode_existing(test.inputs, project),
                                      .reference = encode_existing(test.reference, project),
                                      .tolerance = test.tolerance};
  if (test.saved_inputs) encoded.saved_inputs = test.saved_inputs->value;
  for (const Parameter& parameter : program.parameters) {
    const Parameter* declared = entry.program.find_parameter(parameter.name);
    encoded.parameters.push_back({.name = parameter.name,
                                  .type = std::string(parameter.type.element->name),
                                  .is_pointer = parameter.type.is_pointer,
                                  .is_const = parameter.type.is_const,
                                  .is_dimension = parameter.is_dimension,
                                  .is_reading = declared != nullptr && declared->reading});
  }
  for (const auto& [name, type] : entry.types) encoded.types[name] = type->name;
  if (entry.kernel != nullptr) {
    encoded.constants = shared_constants(entry);
  } else {
    const exporter::function::FunctionCase traced(
        entry, target, {{}, {}, manifest::general_scope(entry)}, project, true);
    encoded.function = traced.trace_request(traced.plain_values(), {});
    if (const auto& model = entry.function->model) {
      encoded.model = model->name.value;
      encoded.checkpoint = model->checkpoint_path;
    }
  }
  return encoded;
}

messages::check::Case encode_case(const Program& program, const expr::Values& values) {
  messages::check::Case encoded{};
  for (const Parameter& parameter : program.parameters) {
    if (parameter.reading && !values.contains(parameter.name)) {
      encoded.scalars[parameter.name] = {};  // the worker reads it from the array
      continue;
    }
    const expr::Value& value = values.at(parameter.name);
    if (!parameter.type.is_pointer) {
      encoded.scalars[parameter.name] = languages::encode_constant(value);
    } else if (const int64_t address = std::get<int64_t>(value); address != 0) {
      encoded.misalignments[parameter.name] = address % 256;
    }
  }
  return encoded;
}

messages::check::Library library_in(const fs::path& out, const std::string& name) {
  return {.path = out / "lib" / ("lib" + name + ".so"), .prefix = name};
}

expr::Values values_as_run(expr::Values planned, const messages::Constants& scalars) {
  for (const auto& [name, constant] : scalars) {
    if (const auto value = languages::value_of_constant(constant)) planned[name] = *value;
  }
  return planned;
}

}  // namespace precast::check

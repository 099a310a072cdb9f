#include "check/requests.hpp"

#include "export/function/function_case.hpp"
#include "languages/constants.hpp"

namespace precast::check {
namespace {

Json source_json(const std::optional<manifest::Reference>& reference, const fs::path& project) {
  if (!reference) return nullptr;
  languages::check_source_exists(*reference, project);
  return languages::encode_reference(*reference);
}

// Those that every variant has alike, since a result may not depend on the others.
Json shared_constants(const manifest::EntryPoint& entry) {
  const auto of_recipe = [&](const manifest::VariantSpec& recipe) {
    Json constants = Json::object();
    for (const auto& [name, constant] : recipe.constants) {
      constants[name.value] =
          languages::encode_constant(constant, entry.types, languages::DtypeOwner::torch);
    }
    return constants;
  };
  Json shared = of_recipe(entry.kernel->variants.front());
  for (const manifest::VariantSpec& recipe : entry.kernel->variants) {
    const Json own = of_recipe(recipe);
    const Json before = shared;
    for (const auto& [name, value] : before.items()) {
      if (!own.contains(name) || own[name] != value) shared.erase(name);
    }
  }
  return shared;
}

}  // namespace

Json entry_json(const Subject& subject, const Target& target, const fs::path& project) {
  const manifest::EntryPoint& entry = *subject.declared;
  const manifest::TestSpec& test = entry.test();
  Json json{{"name", subject.program->name},
            {"parameters", Json::array()},
            {"types", Json::object()},
            {"inputs", source_json(test.inputs, project)},
            {"reference", source_json(test.reference, project)},
            {"tolerance", test.tolerance ? Json(*test.tolerance) : Json()}};
  for (const Parameter& parameter : subject.program->parameters) {
    json["parameters"].push_back({{"name", parameter.name},
                                  {"type", parameter.type.element->name},
                                  {"is_pointer", parameter.type.is_pointer},
                                  {"is_const", parameter.type.is_const},
                                  {"is_dimension", parameter.is_dimension}});
  }
  for (const auto& [name, type] : entry.types) json["types"][name] = type->name;
  if (entry.kernel != nullptr) {
    json["constants"] = shared_constants(entry);
  } else {
    const exporter::function::FunctionCase traced(
        entry, target, {{}, {}, manifest::general_scope(entry)}, project, true);
    json["function"] = messages::encode(traced.trace_request(traced.plain_values(), {}));
  }
  return json;
}

Json case_json(const Program& program, const expr::Values& values) {
  Json json{{"scalars", Json::object()}, {"shifts", Json::object()}};
  for (const Parameter& parameter : program.parameters) {
    const expr::Value& value = values.at(parameter.name);
    if (!parameter.type.is_pointer) {
      json["scalars"][parameter.name] = languages::encode_constant(value);
    } else if (std::get<int64_t>(value) != 0) {
      json["shifts"][parameter.name] = std::get<int64_t>(value) % 256;
    }
  }
  return json;
}

expr::Values values_as_run(expr::Values planned, const Json& result) {
  const Json chosen = result.value("scalars", Json::object());
  for (const auto& [name, constant] : chosen.items()) {
    if (const auto value = languages::value_of_constant(constant)) planned[name] = *value;
  }
  return planned;
}

}  // namespace precast::check

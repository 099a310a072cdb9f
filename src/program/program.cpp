#include "program/program.hpp"

#include "base/match.hpp"

namespace precast {

expr::Variable Parameter::variable() const {
  expr::Variable variable{.name = name, .type = type.expression_type()};
  if (type.is_pointer) {
    variable.pointee_bytes = type.element->bytes;
    variable.may_be_null = is_optional;
  } else if (type.element->is_integer()) {
    variable.lowest = type.element->lowest();
    variable.highest = type.element->highest();
    variable.is_u64 = type.element->name == "u64";
  }
  return variable;
}

const Exprs& device_facts() {
  static const Exprs facts{Expr::of({.name = "sm_count", .lowest = 1, .highest = UINT16_MAX}),
                           Expr::of({.name = "shared_memory", .lowest = 0, .highest = INT32_MAX})};
  return facts;
}

const Expr& device_sm_count() { return device_facts()[0]; }
const Expr& device_shared_memory() { return device_facts()[1]; }

Strings Kernel::launch_flags() const {
  Strings flags;
  if (is_cooperative) flags.emplace_back("RT_COOPERATIVE");
  if (is_dependent_launch) flags.emplace_back("RT_DEPENDENT_LAUNCH");
  if (cluster != std::array<uint32_t, 3>{1, 1, 1}) flags.emplace_back("RT_CLUSTERED");
  return flags;
}

Expr Temporary::address() const { return Expr::of({.name = name, .type = expr::Type::pointer}); }

std::string Variant::settings() const {
  const std::vector<const Launch*> launches = launches_of(*this);
  if (launches.size() == 1) return launches[0]->settings;
  return join(map_to_strings(launches,
                             [](const Launch* launch) {
                               return launch->kernel->function + "(" + launch->settings + ")";
                             }),
              ", ");
}

const Parameter* Program::find_parameter(const std::string& wanted) const {
  for (const Parameter& parameter : parameters) {
    if (parameter.name == wanted) return &parameter;
  }
  return nullptr;
}

std::vector<Parameter> Program::c_parameters() const {
  return {parameters.begin(), std::ranges::find_if(parameters, [](const Parameter& each) {
            return each.reading.has_value();
          })};
}

bool Program::has_host_arrays() const {
  return std::ranges::any_of(parameters,
                             [](const Parameter& each) { return each.host_length.has_value(); });
}

bool Program::depends_only_on_dimensions(const Expr& e) const {
  const std::vector<expr::Variable> variables = expr::variables_in(e);
  return std::all_of(variables.begin(), variables.end(), [&](const expr::Variable& variable) {
    const Parameter* parameter = find_parameter(variable.name);
    return parameter != nullptr && parameter->is_dimension;
  });
}

std::vector<const Launch*> launches_of(const Variant& variant) {
  std::vector<const Launch*> launches;
  for (const Step& step : variant.steps) {
    match(
        step, [&](const Launch& launch) { launches.push_back(&launch); }, [](const Fill&) {},
        [](const Copy&) {}, [](const Call&) {});
  }
  return launches;
}

std::vector<const Call*> calls_of(const Variant& variant) {
  std::vector<const Call*> calls;
  for (const Step& step : variant.steps) {
    if (const auto* call = std::get_if<Call>(&step)) calls.push_back(call);
  }
  return calls;
}

std::vector<const Kernel*> kernels_of(const Library& library) {
  std::vector<const Kernel*> kernels;
  for (const Program& program : library.programs) {
    for (const auto& [target, variants] : program.variants) {
      for (const Variant& variant : variants) {
        for (const Launch* launch : launches_of(variant)) kernels.push_back(launch->kernel.get());
      }
    }
  }
  return kernels;
}

}  // namespace precast

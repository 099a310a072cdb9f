#include "languages/defined_names.hpp"

#include <fmt/format.h>

namespace precast::languages {
namespace {

void add_names(const expr::Syntax& syntax, NameSet& names) {
  for (std::string& name : expr::names_in(syntax)) names.insert(std::move(name));
}

}  // namespace

void add_names(const manifest::Binding& binding, NameSet& names) {
  add_names(binding.value, names);
  for (const manifest::Binding& item : binding.items) add_names(item, names);
  const manifest::DescriptorSpec& spec = binding.descriptor;
  for (const auto* list : {&spec.shape, &spec.strides, &spec.block}) {
    for (const expr::Syntax& syntax : *list) add_names(syntax, names);
  }
}

NameSet names_in_expressions(const manifest::KernelSpec& kernel) {
  NameSet names;
  if (kernel.requirement) add_names(*kernel.requirement, names);
  for (const manifest::VariantSpec& spec : kernel.variants) {
    if (spec.when) add_names(*spec.when, names);
    if (spec.cuda.shared_bytes) add_names(*spec.cuda.shared_bytes, names);
    for (const auto* sizes : {&spec.grid, &spec.cuda.block}) {
      for (const expr::Syntax& size : *sizes) add_names(size, names);
    }
    for (const auto* table : {&spec.derived, &spec.sizes, &spec.options}) {
      for (const auto& entry : *table) add_names(entry.value, names);
    }
    for (const auto& entry : spec.bindings) add_names(entry.value, names);
  }
  return names;
}

std::vector<Text> defined_names(const manifest::KernelSpec& kernel,
                                const manifest::VariantSpec& spec) {
  std::vector<Text> names;
  for (const manifest::ParameterSpec& parameter : kernel.signature) names.push_back(parameter.name);
  for (const manifest::Axis& axis : kernel.axes)
    names.insert(names.end(), axis.names.begin(), axis.names.end());
  for (const auto& entry : spec.constants) names.push_back(entry.name);
  for (const auto& entry : spec.derived) names.push_back(entry.name);
  for (const auto& entry : spec.bindings) names.push_back(entry.name);
  return names;
}

void check_defined_names(const manifest::KernelSpec& kernel, const manifest::VariantSpec& spec,
                         const Strings& known) {
  // Return early if possible. The rest reads every variant, and this function is called for each
  // variant, of which there may be thousands.
  const std::vector<Text> given = defined_names(kernel, spec);
  const auto is_known = [&](const Text& name) { return contains(known, name.value); };
  if (std::all_of(given.begin(), given.end(), is_known)) return;
  NameSet used = names_in_expressions(kernel);
  for (const manifest::VariantSpec& other : kernel.variants) {
    if (other.source.text() == spec.source.text()) continue;
    for (const Text& name : defined_names(kernel, other)) used.insert(name.value);
  }
  Diagnostics problems;
  for (const Text& name : given) {
    if (is_known(name) || used.contains(name.value)) continue;
    problems.add(
        wrong_input(name.location,
                    fmt::format("`{}` has no parameter `{}`", spec.source.name.value, name.value),
                    suggest(name.value, known)));
  }
  problems.throw_if_failed();
}

}  // namespace precast::languages

#include "languages/triton/names.hpp"

#include <fmt/format.h>

#include "languages/defined_names.hpp"

namespace precast::languages::triton {
namespace {

class NameChecker {
 public:
  explicit NameChecker(std::span<const DeclaredKernel* const> kernels)
      : kernel_(*kernels.front()->entry->kernel), in_expressions_(names_in_expressions(kernel_)) {
    std::set<const manifest::VariantSpec*> seen;
    for (const DeclaredKernel* each : kernels) {
      seen.insert(each->spec);
      for (const KernelParameter& parameter : each->description.result<Description>().parameters) {
        in_kernels_.insert(parameter.name);
        if (parameter.is_run_time_constant) in_run_time_constants_.insert(parameter.name);
      }
    }
    is_partial_ = seen.size() < kernel_.variants.size();
  }

  void check(const manifest::VariantSpec& spec, const Description& description) {
    const std::vector<Text> given = defined_names(kernel_, spec);
    Strings missing;
    for (const KernelParameter& parameter : description.parameters) {
      const bool is_given = std::any_of(given.begin(), given.end(),
                                        [&](const Text& t) { return t.value == parameter.name; });
      const bool is_type = (parameter.is_constexpr || parameter.is_run_time_constant) &&
                           find_named(kernel_.types, parameter.name) != nullptr;
      const bool is_option = find_named(spec.options, parameter.name) != nullptr ||
                             find_named(spec.literal_options, parameter.name) != nullptr;
      if (!is_given && !is_type && !is_option && !parameter.default_value &&
          !parameter.is_set_by_decorator) {
        missing.push_back(parameter.name);
      }
    }
    // A misspelt name also leaves a parameter without a value. Report only the misspelling.
    if (!check_given(given, missing, spec, description)) {
      for (const std::string& name : missing)
        report_missing(*find_parameter(description, name), spec);
    }
    for (const Text& name : spec.at_run_time) check_run_time_name(name, spec, description);
    for (const auto& entry : spec.options) check_option(entry.name, description);
    for (const auto& entry : spec.literal_options) check_option(entry.name, description);
  }

  Diagnostics problems;

 private:
  bool check_given(const std::vector<Text>& given, const Strings& missing,
                   const manifest::VariantSpec& spec, const Description& description) {
    bool has_found = false;
    for (const Text& name : given) {
      const bool is_bound = find_named(spec.bindings, name.value) != nullptr;
      const bool is_used = in_kernels_.contains(name.value) ||
                           (in_expressions_.contains(name.value) && !is_bound) || is_partial_;
      const bool looks_misspelt = find_parameter(description, name.value) == nullptr &&
                                  !in_kernels_.contains(name.value) &&
                                  suggest(name.value, missing).starts_with("did you mean") &&
                                  !is_bound_from(name.value, spec);
      if (is_used && !looks_misspelt) continue;
      std::string hint = suggest(name.value, missing);
      if (!hint.starts_with("did you mean")) {
        hint = suggest(name.value, map_to_strings(description.parameters,
                                                  [](const KernelParameter& p) { return p.name; }));
      }
      if (contains(description.options, name.value))
        hint = "this is a compile option; put it in `options`";
      problems.add(wrong_input(
          name.location,
          fmt::format("`{}` has no parameter `{}`", spec.source.name.value, name.value), hint));
      has_found = true;
    }
    return has_found;
  }

  static bool is_bound_from(const std::string& name, const manifest::VariantSpec& spec) {
    NameSet names;
    for (const auto& entry : spec.bindings) add_names(entry.value, names);
    return names.contains(name);
  }

  void report_missing(const KernelParameter& parameter, const manifest::VariantSpec& spec) {
    const std::string& name = parameter.name;
    std::string hint =
        parameter.is_constexpr
            ? fmt::format("add it to `constants`, as in constants = {{ {} = 128 }}", name)
            : fmt::format("add `{}: TYPE` to `signature`, or list it in `bind` or `none`", name);
    for (const manifest::ParameterSpec& host : kernel_.host) {
      if (host.name.value == name) hint = "only expressions see `host`; move it to `signature`";
    }
    problems.add(wrong_input(
        spec.name.location,
        fmt::format("parameter `{}` of `{}` has no value", name, spec.source.name.value), hint));
  }

  // A variant may inherit a name that only the kernel of another variant has.
  void check_run_time_name(const Text& name, const manifest::VariantSpec& spec,
                           const Description& description) {
    if (is_partial_ || in_run_time_constants_.contains(name.value)) return;
    Strings constants;
    for (const KernelParameter& parameter : description.parameters) {
      if (parameter.is_constexpr) constants.push_back(parameter.name);
    }
    problems.add(wrong_input(
        name.location,
        fmt::format("`{}` has no tl.constexpr parameter `{}`", spec.source.name.value, name.value),
        suggest(name.value, constants)));
  }

  void check_option(const Text& name, const Description& description) {
    if (contains(description.options, name.value)) return;
    problems.add(wrong_input(name.location,
                             fmt::format("Triton has no option `{}` for this target", name.value),
                             suggest(name.value, description.options)));
  }

  const manifest::KernelSpec& kernel_;
  NameSet in_expressions_;
  NameSet in_kernels_;
  NameSet in_run_time_constants_;
  bool is_partial_ = false;
};

}  // namespace

void check_names(std::span<const DeclaredKernel* const> kernels) {
  NameChecker checker(kernels);
  for (const DeclaredKernel* each : kernels)
    checker.check(*each->spec, each->description.result<Description>());
  checker.problems.throw_if_failed();
}

}  // namespace precast::languages::triton

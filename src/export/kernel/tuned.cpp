#include "export/kernel/tuned.hpp"

#include <fmt/format.h>

#include "expr/evaluate.hpp"
#include "expr/reasoning.hpp"
#include "manifest/search.hpp"

namespace precast::exporter {
namespace {

bool holds_at_a_measured_size(const Expr& condition, const tune::Pick& pick) {
  const std::vector<expr::Variable> variables = expr::variables_in(condition);
  return std::any_of(pick.measured_at.begin(), pick.measured_at.end(), [&](const auto& sizes) {
    const auto is_given = [&](const expr::Variable& v) { return sizes.contains(v.name); };
    return std::all_of(variables.begin(), variables.end(), is_given) &&
           expr::evaluate(condition, {sizes.begin(), sizes.end()}).value == expr::Value(true);
  });
}

// A variant may rely on an earlier one to take the calls that it would get wrong. So a tuned
// variant takes calls from an earlier one only if it gave correct results at a size where the
// earlier one applies. Returns the conditions that exclude the other earlier variants' calls.
Exprs precedence_for(const KernelEntry& entry, const TargetBuild& target_build, size_t case_index,
                     const tune::Pick& pick) {
  const manifest::KernelSpec& kernel = *entry.point.kernel;
  const std::string own =
      messages::decode<messages::TuningSetting>(pick.by_launch.begin()->second->setting).variant;
  Exprs conditions;
  for (const manifest::VariantSpec& earlier : kernel.variants) {
    if (earlier.is_tuned || !is_built_for(earlier, target_build.target)) continue;
    if (earlier.name.value == own) break;
    const expr::Scope& scope = entry.calls.at(&earlier)[case_index].scope;
    const Expr applies =
        expr::all_of(languages::declared_conditions(kernel, earlier, scope, false));
    if (!holds_at_a_measured_size(applies, pick)) conditions.push_back(expr::negation(applies));
  }
  return conditions;
}

std::string cause_of_staleness(const manifest::EntryPoint& entry,
                               const std::vector<Variant>& variants,
                               const std::vector<tune::Pick>& picks) {
  std::set<std::string> built;
  std::set<tune::Sizes> measured;
  for (const Variant& variant : variants) {
    for (const Launch* launch : launches_of(variant))
      built.insert(launch->kernel->digest.substr(0, tune::binary_digits));
  }
  for (const tune::Pick& pick : picks) {
    measured.insert(pick.measured_at.begin(), pick.measured_at.end());
    for (const auto& [launch, candidate] : pick.by_launch) {
      const Strings& binaries = candidate->binaries;
      const auto is_built = [&](const std::string& digest) { return built.contains(digest); };
      if (pick.measured_at.empty() || std::any_of(binaries.begin(), binaries.end(), is_built))
        continue;
      return fmt::format("{} with {} is no longer the binary that was measured",
                         launch.empty() ? "the kernel" : "`" + launch + "`",
                         tune::label_of(candidate->setting));
    }
  }
  for (const manifest::Example& example : entry.examples()) {
    const tune::Sizes sizes = example.integers();
    if (!measured.contains(sizes)) return tune::text_of(sizes) + " was not measured";
  }
  return "";
}

}  // namespace

std::optional<manifest::VariantSpec> variant_for(const manifest::KernelSpec& kernel,
                                                 const Json& stored) {
  const auto setting = messages::try_decode<messages::TuningSetting>(stored);
  if (!setting) return std::nullopt;
  for (manifest::VariantSpec spec : kernel.variants) {
    if (spec.name.value != setting->variant) continue;
    if (setting->search) {
      const auto is_it = [&](const auto& row) {
        return languages::encode_row(row) == setting->search;
      };
      const auto row = std::find_if(spec.search.begin(), spec.search.end(), is_it);
      if (row == spec.search.end()) break;
      manifest::apply_row(*row, spec);
    }
    spec.config = setting->config;
    return spec;
  }
  return std::nullopt;
}

void add_tuned_variants(KernelBuild& build) {
  for (KernelEntry& entry : build.entries) {
    std::vector<manifest::VariantSpec> tuned;
    for (const TargetBuild& target_build : entry.targets) {
      size_t ordinal = 0;
      for (tune::Pick& pick :
           build.request.picks_for(entry.point.program.name, *target_build.target)) {
        auto spec = variant_for(*entry.point.kernel, pick.by_launch.begin()->second->setting);
        if (!spec || !is_built_for(*spec, target_build.target)) continue;
        spec->name.value = fmt::format("tuned{}", ++ordinal);
        spec->targets = {target_build.target};
        spec->is_tuned = true;
        tuned.push_back(std::move(*spec));
        entry.picks.push_back(std::move(pick));
      }
    }
    if (tuned.empty()) continue;
    manifest::KernelSpec kernel = *entry.point.kernel;
    kernel.variants.insert(kernel.variants.begin(), tuned.begin(), tuned.end());
    entry.point.kernel = &entry.completed.emplace(std::move(kernel));
  }
}

void restrict_tuned_variants(KernelBuild& build) {
  build.for_each_target([](KernelEntry& entry, TargetBuild& target_build) {
    const manifest::VariantSpec* first = entry.point.kernel->variants.data();
    for (size_t i = 0; i < target_build.results.size(); ++i) {
      for (SpecResult& spec_result : target_build.results[i]) {
        if (!spec_result.spec->is_tuned) continue;
        const tune::Pick& pick = entry.picks.at(static_cast<size_t>(spec_result.spec - first));
        Exprs conditions = precedence_for(entry, target_build, i, pick);
        conditions.push_back(pick.condition(entry.cases[i].scope));
        const Exprs terms = expr::conjuncts(expr::all_of(conditions));
        for (VariantGroup& group : spec_result.groups)
          group.conditions.insert(group.conditions.begin(), terms.begin(), terms.end());
      }
    }
  });
}

void warn_of_stale_results(const Request& request, Result& result) {
  for (const manifest::EntryPoint& entry : manifest::list_entry_points(*request.manifest)) {
    for (const Program& program : result.programs) {
      if (program.name != entry.program.name) continue;
      for (const auto& [target, variants] : program.variants) {
        const std::vector<tune::Pick> picks = request.picks_for(program.name, *target);
        const std::string cause = picks.empty() ? "" : cause_of_staleness(entry, variants, picks);
        if (cause.empty()) continue;
        result.diagnostics.warn({fmt::format("the tuning of `{}` for {} is stale: {}", program.name,
                                             target->name, cause),
                                 entry.table_name().location,
                                 fmt::format("run `precast tune {}`", program.name)});
      }
    }
  }
}

}  // namespace precast::exporter

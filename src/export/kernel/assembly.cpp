#include "export/kernel/assembly.hpp"

#include <fmt/format.h>

#include "expr/reasoning.hpp"

namespace precast::exporter {
namespace {

std::string name_of(const manifest::VariantSpec& spec, const Case& where) {
  if (where.labels.empty()) return spec.name.value;
  return fmt::format("{}[{}]", spec.name.value, join(where.labels, ","));
}

// Tracks which calls are not taken by any of the variants so far.
class Coverage {
 public:
  bool add(const Exprs& conditions) {
    // The limit bounds the time. Forgetting a guard can only keep a variant that is not needed.
    constexpr size_t most_remembered = 128;
    Exprs reach = conditions;
    reach.insert(reach.end(), misses_.begin(), misses_.end());
    if (!expr::can_hold(reach)) return false;
    if (misses_.size() < most_remembered || conditions.empty()) {
      misses_.push_back(Expr::make(expr::Op::logical_not, {expr::all_of(conditions)}));
    }
    return true;
  }

 private:
  Exprs misses_;
};

void append_group(VariantGroup group, const std::string& name, const Case& where,
                  std::vector<Variant>& variants) {
  for (Variant& variant : group.variants) {
    variant.name = variant.name.empty() ? name : name + "/" + variant.name;
    variant.guard.insert(variant.guard.begin(), group.conditions.begin(), group.conditions.end());
    variant.guard.insert(variant.guard.begin(), where.guard.begin(), where.guard.end());
    variants.push_back(std::move(variant));
  }
}

}  // namespace

void assemble_case(const Case& where, const Target& target, std::vector<SpecResult>& results,
                   Program& program, std::set<const manifest::VariantSpec*>& built_or_dropped,
                   Diagnostics& warnings) {
  Coverage coverage;
  std::map<const manifest::VariantSpec*, int> kept;
  Strings reasons;
  std::vector<Diagnostic> drops;
  for (auto& [spec, groups, rejections] : results) {
    const std::string name = name_of(*spec, where);
    for (VariantGroup& group : groups) {
      if (!coverage.add(group.conditions)) continue;
      const int ordinal = ++kept[spec];
      append_group(std::move(group), ordinal == 1 ? name : fmt::format("{}#{}", name, ordinal),
                   where, program.variants[&target]);
      built_or_dropped.insert(spec);
    }
    for (const Rejection& rejection : rejections) {
      program.dropped.push_back({name, &target, rejection.reason});
      reasons.push_back(fmt::format("{}: {}", name, rejection.reason));
      built_or_dropped.insert(spec);
      if (rejection.is_candidate && !groups.empty()) continue;
      drops.push_back({fmt::format("variant `{}` of `{}` is dropped for {}: {}", spec->name.value,
                                   program.name, target.name, rejection.reason),
                       spec->name.location, "give it `targets` to leave it out on purpose"});
    }
  }
  if (kept.empty() && !reasons.empty()) {
    throw Error(
        ExitStatus::failed,
        {{fmt::format("no variant of `{}` fits {}", program.name, target.name),
          results.front().spec->name.location,
          "add a variant with smaller blocks or fewer stages, or leave the target out of this "
          "kernel's `targets`",
          join(reasons, "\n")}});
  }
  for (Diagnostic& drop : drops) warnings.warn(std::move(drop));
}

}  // namespace precast::exporter

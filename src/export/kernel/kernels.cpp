#include "export/kernel/kernels.hpp"

#include <fmt/format.h>

#include "export/kernel/assembly.hpp"
#include "expr/reasoning.hpp"

namespace precast::exporter {
namespace {

Targets targets_of(const KernelEntry& entry) {
  const std::vector<manifest::VariantSpec>& variants = entry.point.kernel->variants;
  Targets built;
  for (const TargetBuild& target_build : entry.targets) {
    const auto is_built = [&](const manifest::VariantSpec& spec) {
      return is_built_for(spec, target_build.target);
    };
    if (std::any_of(variants.begin(), variants.end(), is_built))
      built.push_back(target_build.target);
  }
  return built;
}

}  // namespace

bool is_built_for(const manifest::VariantSpec& spec, const Target* target) {
  return !spec.targets || contains(*spec.targets, target);
}

KernelBuild::KernelBuild(const Request& its_request, worker::JobRunner& its_runner,
                         Result& its_result)
    : request(its_request), runner(its_runner), result(its_result) {
  for (manifest::EntryPoint& point : manifest::list_entry_points(*request.manifest)) {
    if (point.kernel == nullptr) continue;
    KernelEntry& entry = entries.emplace_back(KernelEntry{std::move(point)});
    for (const Target* target : request.manifest->targets) entry.targets.push_back({target});
  }
}

void KernelBuild::attempt(KernelEntry& entry, TargetBuild& target_build,
                          const std::function<void()>& work) {
  if (!target_build.has_failed)
    target_build.has_failed = !result.attempt(entry.point.program, work);
}

void KernelBuild::for_each_target(const std::function<void(KernelEntry&, TargetBuild&)>& work) {
  for (KernelEntry& entry : entries) {
    for (TargetBuild& target_build : entry.targets)
      attempt(entry, target_build, [&] { work(entry, target_build); });
  }
}

void KernelBuild::attempt_for_all_targets(KernelEntry& entry, const std::function<void()>& work) {
  const auto has_failed = [](const TargetBuild& target_build) { return target_build.has_failed; };
  if (std::all_of(entry.targets.begin(), entry.targets.end(), has_failed) ||
      result.attempt(entry.point.program, work))
    return;
  for (TargetBuild& target_build : entry.targets) target_build.has_failed = true;
}

void KernelBuild::bind() {
  for (KernelEntry& entry : entries) {
    attempt_for_all_targets(entry, [&] {
      entry.cases = languages::list_cases(entry.point);
      for (const manifest::VariantSpec& spec : entry.point.kernel->variants) {
        languages::check_source_exists(spec.source, request.project);
        for (const Case& where : entry.cases)
          entry.calls[&spec].push_back(languages::bind_call(entry.point, spec, where));
      }
      for (TargetBuild& target_build : entry.targets) {
        target_build.least_shared = request.least_shared(*target_build.target, targets_of(entry));
        target_build.results.resize(entry.cases.size());
      }
    });
  }
}

void KernelBuild::assemble() {
  std::set<const manifest::VariantSpec*> built_or_dropped;
  for_each_target([&](KernelEntry& entry, TargetBuild& target_build) {
    for (size_t i = 0; i < entry.cases.size(); ++i) {
      std::vector<SpecResult>& results = target_build.results[i];
      std::stable_sort(results.begin(), results.end(),
                       [](const SpecResult& a, const SpecResult& b) { return a.spec < b.spec; });
      assemble_case(entry.cases[i], *target_build.target, results, entry.point.program,
                    built_or_dropped, result.diagnostics);
    }
  });
  for (KernelEntry& entry : entries) conclude(entry, built_or_dropped);
}

void KernelBuild::conclude(KernelEntry& entry,
                           const std::set<const manifest::VariantSpec*>& built_or_dropped) {
  const manifest::KernelSpec& kernel = *entry.point.kernel;
  Program& program = entry.point.program;
  bool has_failed = false;
  for (const TargetBuild& target_build : entry.targets) {
    if (target_build.has_failed) result.failed.emplace(program.name, target_build.target);
    has_failed |= target_build.has_failed;
  }
  if (!has_failed && program.variants.empty() && !targets_of(entry).empty()) {
    result.attempt(program, [&] {
      throw wrong_input(kernel.name.location,
                        fmt::format("no call of `{}` can be accepted", program.name),
                        "`requires` and each `when` never hold together");
    });
    for (const TargetBuild& target_build : entry.targets)
      result.failed.emplace(program.name, target_build.target);
  } else if (!has_failed && entry.picks.empty()) {
    for (const manifest::VariantSpec& spec : kernel.variants) {
      if (!built_or_dropped.contains(&spec)) warn_never_chosen(kernel, spec);
    }
  }
  result.programs.push_back(std::move(program));
}

void KernelBuild::warn_never_chosen(const manifest::KernelSpec& kernel,
                                    const manifest::VariantSpec& spec) {
  const Targets& targets = request.manifest->targets;
  const bool is_built = std::any_of(targets.begin(), targets.end(),
                                    [&](const Target* t) { return is_built_for(spec, t); });
  if (!is_built && !request.has_all_targets) return;
  result.diagnostics.warn(
      {fmt::format("variant `{}` of `{}` can never be chosen", spec.name.value, kernel.name.value),
       spec.name.location,
       is_built ? "earlier variants take every call that its `when` allows; reorder or remove it"
                : "none of its `targets` is among the library's"});
}

}  // namespace precast::exporter

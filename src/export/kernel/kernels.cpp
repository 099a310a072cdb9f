#include "export/kernel/kernels.hpp"

#include <fmt/format.h>

#include "export/kernel/assembly.hpp"
#include "expr/reasoning.hpp"
#include "languages/cuda/jobs.hpp"

namespace precast::frontend {
namespace {

Targets targets_of(const KernelEntry& entry) {
  const std::vector<manifest::VariantSpec>& recipes = entry.point.kernel->recipes;
  Targets targets;
  for (const Unit& unit : entry.units) {
    const auto is_built = [&](const manifest::VariantSpec& recipe) {
      return is_built_for(recipe, unit.target);
    };
    if (std::any_of(recipes.begin(), recipes.end(), is_built)) targets.push_back(unit.target);
  }
  return targets;
}

}  // namespace

bool is_built_for(const manifest::VariantSpec& recipe, const Target* target) {
  return !recipe.targets || contains(*recipe.targets, target);
}

Exprs Task::conditions() const {
  return declared_conditions(*entry->point.kernel, *recipe, call().scope, true);
}

void Task::offer(Variant variant, Exprs conditions, uint32_t shared_bytes,
                 const std::string& excess) const {
  Offer& made = unit->offers.at(case_index).emplace_back(Offer{recipe});
  if (!excess.empty()) return made.rejections.push_back({excess});
  if (shared_bytes > unit->least_shared) {
    conditions.push_back(
        Expr::make(expr::Op::greater_equal, {device_shared_memory(), Expr::integer(shared_bytes)}));
  }
  Choice& choice = made.choices.emplace_back(Choice{{}, {std::move(variant)}});
  for (const Expr& condition : conditions) {
    if (!condition.is(true) && !contains(choice.conditions, condition))
      choice.conditions.push_back(condition);
  }
}

KernelBuild::KernelBuild(const Request& its_request, worker::JobRunner& its_runner,
                         Result& its_result)
    : request(its_request), runner(its_runner), result(its_result) {
  for (manifest::EntryPoint& point : manifest::list_entry_points(*request.manifest)) {
    if (point.kernel == nullptr) continue;
    KernelEntry& entry = entries.emplace_back(KernelEntry{std::move(point)});
    for (const Target* target : request.manifest->targets) entry.units.push_back({target});
  }
}

void KernelBuild::attempt(KernelEntry& entry, Unit& unit, const std::function<void()>& work) {
  if (!unit.has_failed) unit.has_failed = !result.attempt(entry.point.program, work);
}

void KernelBuild::for_each_unit(const std::function<void(KernelEntry&, Unit&)>& work) {
  for (KernelEntry& entry : entries) {
    for (Unit& unit : entry.units) attempt(entry, unit, [&] { work(entry, unit); });
  }
}

void KernelBuild::attempt_for_all_units(KernelEntry& entry, const std::function<void()>& work) {
  const auto has_failed = [](const Unit& unit) { return unit.has_failed; };
  if (std::all_of(entry.units.begin(), entry.units.end(), has_failed) ||
      result.attempt(entry.point.program, work))
    return;
  for (Unit& unit : entry.units) unit.has_failed = true;
}

FailureContext KernelBuild::context_of(const KernelEntry& entry,
                                       const manifest::VariantSpec& recipe,
                                       const Target* target) const {
  return {entry.point.kernel->name.value, &recipe.source, target, request.project};
}

void KernelBuild::bind() {
  for (KernelEntry& entry : entries) {
    attempt_for_all_units(entry, [&] {
      entry.cases = list_cases(entry.point);
      for (const manifest::VariantSpec& recipe : entry.point.kernel->recipes) {
        check_source_exists(recipe.source, request.project);
        for (const Case& where : entry.cases)
          entry.calls[&recipe].push_back(bind_call(entry.point, recipe, where));
      }
      for (Unit& unit : entry.units) {
        unit.least_shared = request.least_shared(*unit.target, targets_of(entry));
        unit.offers.resize(entry.cases.size());
      }
    });
  }
}

void KernelBuild::run_tasks(manifest::Language language,
                            const std::function<worker::Job(const Task&)>& job_for,
                            const std::function<void(const Task&, const Json&)>& receive) {
  std::vector<Task> tasks;
  std::vector<worker::Job> jobs;
  for_each_unit([&](KernelEntry& entry, Unit& unit) {
    for (const manifest::VariantSpec& recipe : entry.point.kernel->recipes) {
      if (recipe.language != language || !is_built_for(recipe, unit.target)) continue;
      cuda::check_target(*unit.target, recipe.source.container.location);
      for (size_t i = 0; i < entry.cases.size(); ++i) {
        const Task task{&entry, &unit, &recipe, i};
        if (!expr::can_hold(task.conditions()) || !request.wants(entry.cases[i].guard)) continue;
        jobs.push_back(job_for(task));
        jobs.back().activity =
            fmt::format("compiling {} for {}", entry.point.program.name, unit.target->name);
        tasks.push_back(task);
      }
    }
  });
  const std::vector<worker::Answer> answers = cuda::run_then_compile(runner, jobs);
  for (size_t i = 0; i < tasks.size(); ++i) {
    const Task& task = tasks[i];
    attempt(*task.entry, *task.unit, [&] {
      if (answers[i]->contains("error")) {
        throw error_from_worker(answers[i]->at("error"),
                                context_of(*task.entry, *task.recipe, task.unit->target));
      }
      receive(task, *answers[i]);
    });
  }
}

void KernelBuild::assemble() {
  std::set<const manifest::VariantSpec*> accounted_for;
  for_each_unit([&](KernelEntry& entry, Unit& unit) {
    for (size_t i = 0; i < entry.cases.size(); ++i) {
      std::vector<Offer>& offers = unit.offers[i];
      std::stable_sort(offers.begin(), offers.end(),
                       [](const Offer& a, const Offer& b) { return a.recipe < b.recipe; });
      assemble_case(entry.cases[i], *unit.target, offers, entry.point.program, accounted_for,
                    result.diagnostics);
    }
  });
  for (KernelEntry& entry : entries) conclude(entry, accounted_for);
}

void KernelBuild::conclude(KernelEntry& entry,
                           const std::set<const manifest::VariantSpec*>& accounted_for) {
  const manifest::KernelSpec& kernel = *entry.point.kernel;
  Program& program = entry.point.program;
  bool has_failed = false;
  for (const Unit& unit : entry.units) {
    if (unit.has_failed) result.failed.emplace(program.name, unit.target);
    has_failed |= unit.has_failed;
  }
  if (!has_failed && program.variants.empty() && !targets_of(entry).empty()) {
    result.attempt(program, [&] {
      throw wrong_input(kernel.name.location,
                        fmt::format("no call of `{}` can be accepted", program.name),
                        "`requires` and each `when` never hold together");
    });
    for (const Unit& unit : entry.units) result.failed.emplace(program.name, unit.target);
  } else if (!has_failed && entry.picks.empty()) {
    for (const manifest::VariantSpec& recipe : kernel.recipes) {
      if (!accounted_for.contains(&recipe)) warn_never_chosen(kernel, recipe);
    }
  }
  result.programs.push_back(std::move(program));
}

void KernelBuild::warn_never_chosen(const manifest::KernelSpec& kernel,
                                    const manifest::VariantSpec& recipe) {
  const Targets& targets = request.manifest->targets;
  const bool is_built = std::any_of(targets.begin(), targets.end(),
                                    [&](const Target* t) { return is_built_for(recipe, t); });
  if (!is_built && !request.has_all_targets) return;
  result.diagnostics.warn(
      {fmt::format("variant `{}` of `{}` can never be chosen", recipe.name.value,
                   kernel.name.value),
       recipe.name.location,
       is_built ? "earlier variants take every call that its `when` allows; reorder or remove it"
                : "none of its `targets` is among the library's"});
}

}  // namespace precast::frontend

// Each candidate of a kernel is built as a kernel of its own, so that none hides or fails another.
#include <fmt/format.h>

#include "export/kernel/tuned.hpp"
#include "program/verdict.hpp"
#include "tune/tuning_cases.hpp"

namespace precast::tune {
namespace {

worker::Job configs_job(const manifest::EntryPoint& entry, const manifest::VariantSpec& recipe,
                        const Contest& contest) {
  const std::vector<frontend::Case> cases = frontend::list_cases(entry);
  const frontend::Request filter{
      .manifest = nullptr, .project = {}, .only_calls = {contest.values}};
  const auto where = std::find_if(cases.begin(), cases.end() - 1, [&](const frontend::Case& each) {
    return filter.wants(each.guard);
  });
  const frontend::Call call = frontend::bind_call(entry, recipe, *where);
  Json constants = call.options;
  for (const auto& [name, actual] : call.arguments) {
    if (actual.kind == frontend::CallArgument::Kind::constant) constants[name] = actual.constant;
  }
  const bool is_triton = recipe.language == manifest::Language::triton;
  Json request{{"job", is_triton ? "triton.configs" : "tilelang.configs"},
               {"source", frontend::reference_json(recipe.source)},
               {"target", frontend::target_json(*contest.target)},
               {"constants", constants}};
  if (!is_triton) request["needs"] = Json::array({"tilelang"});
  return {request, "importing " + entry.program.name};
}

std::vector<Json> list_settings(const Contest& contest, const fs::path& project,
                                worker::JobRunner& runner) {
  const manifest::KernelSpec& kernel = *contest.entry->kernel;
  std::vector<Json> declared;
  for (const manifest::VariantSpec& recipe : kernel.recipes) {
    if (!frontend::is_built_for(recipe, contest.target)) continue;
    frontend::check_source_exists(recipe.source, project);
    if (recipe.search.empty()) declared.push_back({{"variant", recipe.name.value}});
    for (const manifest::SearchRow& row : recipe.search)
      declared.push_back({{"variant", recipe.name.value}, {"search", frontend::row_json(row)}});
  }
  std::vector<manifest::VariantSpec> recipes;
  std::vector<worker::Job> jobs;
  for (const Json& setting : declared) {
    recipes.push_back(frontend::recipe_for(kernel, setting).value_or(manifest::VariantSpec{}));
    if (recipes.back().source.is_python)
      jobs.push_back(configs_job(*contest.entry, recipes.back(), contest));
  }
  const std::vector<worker::Answer> answers = runner.run(jobs);
  std::vector<Json> settings;
  auto answer = answers.begin();
  for (size_t i = 0; i < declared.size(); ++i) {
    // One that cannot be listed fails again when it is built, and is dropped with that reason.
    const Json none = Json::array({Json::object()});
    for (const Json& config :
         recipes[i].source.is_python ? (*answer++)->value("configs", none) : none) {
      Json setting = declared[i];
      if (!config.empty()) setting["config"] = config;
      if (!contains(settings, setting)) settings.push_back(setting);
    }
  }
  return settings;
}

Entrant entrant_of(const Json& setting, const Program& program, const frontend::Result& result,
                   const Contest& contest) {
  if (const auto error = result.first_errors.find(program.name);
      error != result.first_errors.end()) {
    const Diagnostic& first = error->second.diagnostics().front();
    if (first.message.starts_with("no call of"))
      return {setting, {}, "it takes none of the examples"};
    const bool is_excess = first.message.starts_with("no variant of");
    return {setting,
            {},
            is_excess ? first.details.substr(first.details.find(": ") + 2) : first.message};
  }
  for (const Consideration& each :
       judge_call(program, *contest.target, contest.values).considered) {
    if (each.outcome == Consideration::Outcome::taken) return {setting, *each.variant};
    if (each.outcome == Consideration::Outcome::invalid) return {setting, {}, each.reason};
  }
  return {setting, {}, "it does not take this call"};
}

}  // namespace

void enter_kernel(std::vector<Contest*>& contests, const build::Project& project,
                  worker::JobRunner& runner) {
  const Contest& first = *contests.front();
  const std::vector<Json> settings = list_settings(first, project.folder, runner);
  manifest::Manifest apart = manifest::narrowed_to(project.manifest, *first.entry);
  const manifest::KernelSpec whole = apart.kernels.front();
  apart.kernels.clear();
  apart.targets = {first.target};
  for (const Json& setting : settings) {
    manifest::KernelSpec& kernel = apart.kernels.emplace_back(whole);
    kernel.name.value += fmt::format("_{}", apart.kernels.size());
    kernel.recipes = {frontend::recipe_for(whole, setting).value_or(manifest::VariantSpec{})};
  }
  // The names that only other variants use are no mistake here.
  for (manifest::KernelSpec& kernel : apart.kernels) {
    for (manifest::VariantSpec other : whole.recipes) {
      other.targets = Targets{};
      if (other.name.value != kernel.recipes.front().name.value)
        kernel.recipes.push_back(std::move(other));
    }
  }
  frontend::Request request{&apart, project.folder, false};
  for (const Contest* contest : contests) request.only_calls.push_back(contest->values);
  const frontend::Result result = frontend::build_programs(request, runner);
  if (result.first_errors.size() == settings.size() && !settings.empty())
    throw Error(result.first_errors.begin()->second);
  for (Contest* contest : contests) {
    Stage& stage = contest->stages.emplace_back(Stage{""});
    for (size_t i = 0; i < settings.size(); ++i)
      stage.entrants.push_back(entrant_of(settings[i], result.programs.at(i), result, *contest));
  }
}

}  // namespace precast::tune

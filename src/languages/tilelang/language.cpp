#include "languages/tilelang/language.hpp"

#include <fmt/format.h>

#include "languages/cuda/jobs.hpp"
#include "languages/given_names.hpp"
#include "languages/tilelang/launches.hpp"
#include "languages/typed_parameters.hpp"

namespace precast::frontend::tilelang {
namespace {

Json request_for(std::string_view job, const manifest::VariantSpec& recipe, const Target& target,
                 const Call& call) {
  Json described = target_json(target);
  if (recipe.sm_count) described["sm_count"] = *recipe.sm_count;
  return {{"job", job},
          {"source", reference_json(recipe.source)},
          {"target", described},
          {"constants", constants_of(call)},
          {"config", recipe.config},
          {"needs", Json::array({"tilelang"})}};
}

TypedParameter parameter_of(const Json& described) {
  const bool is_pointer = described.at("is_pointer");
  return {described.at("name"),
          {data_type(described.at("type").get<std::string>()), is_pointer,
           is_pointer && !described.at("is_written").get<bool>()},
          described.at("is_loosely_typed")};
}

// The header is to be the same whichever targets are built, so this does not follow --target.
const Target* target_to_describe(const manifest::VariantSpec& recipe) {
  return recipe.targets ? recipe.targets->front() : find_target({"sm_90a", {}});
}

void complete_signature(KernelEntry& entry, const Json& parameters) {
  manifest::KernelSpec& kernel = entry.completed.emplace(*entry.point.kernel);
  const Location& location = kernel.recipes.front().source.name.location;
  for (const Json& described : parameters) {
    const TypedParameter parameter = parameter_of(described);
    kernel.signature.push_back(
        {{parameter.name, location}, manifest::parse_type({parameter.type.name(), location})});
  }
  manifest::redeclare(entry.point, kernel);
  // A shape may be that of one specialisation or variant alone.
  if (!kernel.axes.empty() || kernel.recipes.size() > 1) return;
  for (size_t i = 0; i < parameters.size(); ++i)
    entry.point.program.parameters[i].note = parameters[i].at("note");
}

void offer(const Task& task, const Json& answer) {
  const Json& parameters = answer.at("parameters");
  const Strings taken = answer.at("constants");
  check_given_names(*task.entry->point.kernel, *task.recipe,
                    concatenate({taken, map_to_strings(parameters, [](const Json& p) {
                                   return p.at("name").get<std::string>();
                                 })}));
  Exprs values;
  for (const Json& parameter : parameters)
    values.push_back(value_for(parameter_of(parameter), task));

  Variant variant;
  Lowered lowered = read_launches(answer, values, *task.unit->target, variant);
  lowered.parts.front().launch.settings = settings_of(constants_of(task.call()), taken);
  Exprs conditions = task.conditions();
  for (const Expr& condition : append_as_guarded(lowered, variant)) conditions.push_back(condition);
  task.offer(std::move(variant), std::move(conditions), lowered.shared_bytes, lowered.excess);
}

}  // namespace

void infer_signatures(KernelBuild& build) {
  std::vector<KernelEntry*> entries;
  std::vector<worker::Job> jobs;
  for (KernelEntry& entry : build.entries) {
    if (!entry.point.kernel->infers_signature) continue;
    build.attempt_for_all_units(entry, [&] {
      const manifest::VariantSpec& recipe = entry.point.kernel->recipes.front();
      check_source_exists(recipe.source, build.request.project);
      cuda::check_target(*target_to_describe(recipe), recipe.source.container.location);
      const Call call = bind_call(entry.point, recipe, list_cases(entry.point).front());
      jobs.push_back({request_for("tilelang.describe", recipe, *target_to_describe(recipe), call),
                      "importing " + entry.point.program.name});
      entries.push_back(&entry);
    });
  }
  const std::vector<worker::Answer> answers = build.runner.run(jobs);
  for (size_t i = 0; i < entries.size(); ++i) {
    KernelEntry& entry = *entries[i];
    build.attempt_for_all_units(entry, [&] {
      const manifest::VariantSpec& recipe = entry.point.kernel->recipes.front();
      if (answers[i]->contains("error"))
        throw error_from_worker(answers[i]->at("error"),
                                build.context_of(entry, recipe, target_to_describe(recipe)));
      complete_signature(entry, answers[i]->at("parameters"));
    });
  }
}

void offer_kernels(KernelBuild& build) {
  const auto job_for = [](const Task& task) {
    return worker::Job{request_for("tilelang.lower", *task.recipe, *task.unit->target, task.call()),
                       ""};
  };
  build.run_tasks(manifest::Language::tilelang, job_for, offer);
}

}  // namespace precast::frontend::tilelang

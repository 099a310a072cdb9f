#include "export/function/fusion.hpp"

#include <fmt/format.h>

#include "base/match.hpp"
#include "export/generated_kernels.hpp"
#include "languages/registry.hpp"

namespace precast::exporter::function {
namespace {

constexpr const char* generated_language = "triton";
constexpr const char* template_setting = "template";  // its name in a tuning file

messages::trace::Argument argument_for(const messages::templates::Parameter& parameter) {
  return match(
      parameter,
      [](const messages::templates::PointerParameter& each) -> messages::trace::Argument {
        return messages::trace::PointerArgument{{each.storage, "0"}, each.type};
      },
      [](const messages::templates::NumberParameter& each) -> messages::trace::Argument {
        return messages::trace::NumberArgument{each.number, each.type};
      },
      [](const messages::templates::DescriptorParameter& each) -> messages::trace::Argument {
        const std::string offset =
            fmt::format("({}) * {}", each.offset, data_type(each.type)->bytes);
        return messages::trace::DescriptorArgument{
            {{each.base, offset}, each.type}, each.shape, each.strides, each.block, false, -1};
      });
}

// The step that the tracer would have recorded, had the user's code made this launch.
messages::trace::KernelCall call_of(const compiler::Launch& launch) {
  const messages::templates::Kernel& kernel = launch.kernel;
  const std::string text = join(concatenate({launch.helpers, {kernel.text}}), "\n\n");
  languages::GeneratedKernel generated{
      .name = launch.name,
      .text = join(compiler::imports_of(text), "\n") + "\n\n\n" + text,
      .parameters = {},
      .options = kernel.options,
      .grid = {kernel.grid, "1", "1"}};
  std::vector<messages::trace::Argument> arguments;
  for (const messages::templates::Parameter& parameter : kernel.parameters) {
    generated.parameters.push_back(match(parameter, [](const auto& each) { return each.name; }));
    arguments.push_back(argument_for(parameter));
  }
  messages::trace::Tuning tuning{launch.site, {}};
  for (const std::string& id : launch.candidates)
    tuning.configs.emplace_back().emplace(template_setting, id);
  return {.language = generated_language,
          .name = launch.name,
          .arguments = std::move(arguments),
          .details = languages::language_named(generated_language).details_of(generated),
          .tuning = std::move(tuning),
          .place = launch.place(),
          .work = launch.work,
          .waits_first = kernel.options.contains("launch_pdl")};
}

std::map<std::string, std::string> tuned_templates(const FunctionCase& function_case) {
  std::map<std::string, std::string> ids;
  for (const auto& [site, config] : function_case.preferred().value_or(SiteConfigs{})) {
    const auto setting = config.find(template_setting);
    if (setting == config.end()) continue;
    if (const auto* id = std::get_if<std::string>(&setting->second)) ids[site] = *id;
  }
  return ids;
}

// Returns the caller's tensors that the launches load or store through descriptors.
std::set<size_t> described_parameters(const std::vector<compiler::Launch>& launches,
                                      const messages::trace::Trace& trace) {
  std::set<size_t> storages;
  for (const compiler::Launch& launch : launches) {
    for (const messages::templates::Parameter& parameter : launch.kernel.parameters) {
      const auto* descriptor = std::get_if<messages::templates::DescriptorParameter>(&parameter);
      if (descriptor == nullptr) continue;
      const messages::trace::Storage& storage = trace.storages[descriptor->base];
      if (!storage.parameter.empty() && !storage.weight && storage.alignment < 16)
        storages.insert(descriptor->base);
    }
  }
  return storages;
}

std::shared_ptr<messages::trace::Trace> with_kernels(const FunctionCase& function_case,
                                                     const Path& path, bool assumes_alignment,
                                                     worker::JobRunner& runner) {
  const manifest::FunctionSpec& spec = function_case.spec();
  const Target& target = function_case.target();
  Generation generation{gpu_tile_target(target, generated_language, spec.allows_tf32),
                        map_to_strings(spec.templates, [](const Text& file) { return file.value; }),
                        function_case.project(), tuned_templates(function_case)};
  generation.overlaps_launches = function_case.overlaps_launches();
  if (WeightPlan* plan = function_case.weights();
      plan != nullptr && !function_case.program().is_internal()) {
    generation.weight_jobs = {
        [plan](const std::string& digest) { return plan->is_prepared(digest); },
        [&spec, plan](compiler::Preparation job) {
          plan->add_job(std::move(job), spec.model->name.location);
        }};
  }
  compiler::Graph graph = graph_of(function_case, path);
  for (compiler::Storage& storage : graph.storages) storage.is_aligned |= assumes_alignment;
  auto expanded = std::make_shared<messages::trace::Trace>(*path.trace);
  const std::vector<compiler::Launch> launches =
      generate_kernels(std::move(graph), expanded->storages, generation, runner);
  expanded->steps.clear();
  for (const compiler::Launch& launch : launches)
    expanded->steps.push_back(launch.is_foreign() ? *launch.step : call_of(launch));
  for (const size_t storage : described_parameters(launches, *expanded))
    expanded->storages[storage].is_hinted = true;
  return expanded;
}

}  // namespace

compiler::Graph graph_of(const FunctionCase& function_case, const Path& path) {
  const auto parse = [&](const std::string& text) { return function_case.read(text); };
  Exprs conditions = path.conditions();
  conditions.insert(conditions.end(), function_case.domain().begin(), function_case.domain().end());
  compiler::Graph graph = compiler::make_graph(path.trace->steps, path.trace->storages,
                                               {parse, conditions, path.typical});
  graph.processors = graph.sizes.index(device_sm_count().text());
  return graph;
}

void expand_tiles(const FunctionCase& function_case, Path& path, worker::JobRunner& runner) {
  if (!function_case.spec().fuses || path.trace->rejection) return;
  auto aligned = with_kernels(function_case, path, true, runner);
  if (std::ranges::any_of(aligned->storages, &messages::trace::Storage::is_hinted))
    path.unaligned_trace = with_kernels(function_case, path, false, runner);
  path.trace = std::move(aligned);
}

}  // namespace precast::exporter::function

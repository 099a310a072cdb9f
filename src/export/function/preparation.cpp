#include "export/function/preparation.hpp"

#include <deque>

#include "export/function/assembly.hpp"
#include "export/function/fusion.hpp"
#include "manifest/function_interface.hpp"

namespace precast::exporter::function {
namespace {

manifest::FunctionSpec preparing_function(const manifest::FunctionSpec& method) {
  const Text& name = method.model->name;
  manifest::FunctionSpec spec{
      .name = {preparing_name(name.value), name.location},
      .source = method.source,
      .inputs = manifest::parse_arguments(
          Text::standalone(name.value, std::string(staging_parameter) + ": u8[1], job: i64")),
      .constants = {},
      .init = {},
      .model = method.model,
      .fuses = true,
      .overlaps_launches = false};
  spec.inputs.insert(spec.inputs.begin(), method.inputs.front());
  return spec;
}

Path path_of_job(const FunctionCase& function_case, const compiler::Preparation& job,
                 int64_t number) {
  const Expr is_this =
      Expr::make(expr::Op::equal, {function_case.scope().at("job"), Expr::integer(number)});
  Path path{.guards = {{is_this, true}},
            .sample = function_case.plain_values(),
            .trace = std::make_shared<messages::trace::Trace>(messages::trace::Trace{
                .guards = {}, .steps = job.steps, .storages = job.storages})};
  path.sample["job"] = number;
  return path;
}

}  // namespace

Program preparing_program(const manifest::FunctionSpec& method, WeightPlan& plan,
                          const Request& request, worker::JobRunner& runner,
                          Diagnostics& warnings) {
  const manifest::FunctionSpec spec = preparing_function(method);
  manifest::EntryPoint entry{nullptr, &spec, {}, {spec.name.value}};
  manifest::declare_function(entry);
  entry.program.parameters.back().type.is_const = false;  // the weights

  std::deque<std::pair<FunctionCase, std::vector<Lowering>>> by_target;
  HintSearch search;
  for (const Target* target : request.manifest->targets) {
    auto& [function_case, lowerings] = by_target.emplace_back(
        FunctionCase(entry, *target, {{}, {}, manifest::general_scope(entry)}, request.project,
                     true),
        std::vector<Lowering>{});
    function_case.place_weights_in(plan);
    for (const compiler::Preparation& job : plan.jobs()) {
      Path path = path_of_job(function_case, job, std::ssize(lowerings) + 1);
      expand_tiles(function_case, path, runner);
      lowerings.emplace_back(function_case, std::move(path), search);
    }
  }
  search.run(runner);
  CompileBatch batch;
  for (auto& [function_case, lowerings] : by_target) {
    for (Lowering& lowering : lowerings) lowering.request(search, batch);
  }
  batch.run(runner);
  for (auto& [function_case, lowerings] : by_target) {
    const Target& target = function_case.target();
    for (Lowering& lowering : lowerings) {
      lowering.receive(batch, request.least_shared(target, request.manifest->targets));
      if (const auto& problem = lowering.refusal())
        throw function_case.error(*problem, lowering.path().sample);
    }
    entry.program.variants[&target] = assemble(function_case, lowerings, warnings);
  }
  return std::move(entry.program);
}

}  // namespace precast::exporter::function

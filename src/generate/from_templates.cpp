#include "generate/from_templates.hpp"

#include "export/generated_kernels.hpp"
#include "generate/solution_file.hpp"
#include "languages/python_source.hpp"

namespace precast::generate {
namespace {

using messages::generate::TracedTask;

Error error_of_task(const messages::Problem& problem) {
  ExitStatus status = ExitStatus::wrong_input;
  if (problem.kind == messages::ProblemKind::refused) status = ExitStatus::failed;
  if (problem.kind == messages::ProblemKind::missing_package) status = ExitStatus::machine_lacks;
  return {status,
          {{problem.message, languages::location_in_python(problem.place, fs::current_path(), {}),
            problem.hint, problem.details}}};
}

}  // namespace

worker::Job trace_job(const fs::path& task) {
  const messages::generate::TraceTask request{
      .source = {.name = "Model", .file = fs::absolute(task)},
      .target = languages::encode_target(*find_target({"sm_90a", {}}))};
  return {worker::make_request(request, {"torch"}), "tracing " + task.string()};
}

std::string solution_text(const worker::Answer& trace, const Options& options,
                          worker::JobRunner& runner, Console& console) {
  if (const messages::Problem* problem = trace.problem()) throw error_of_task(*problem);
  const auto& traced = trace.result<TracedTask>();
  exporter::Generation generation{
      options.is_for_ascend()
          ? exporter::ascend_tile_target()
          : exporter::gpu_tile_target(options.gpu(), options.backend, options.precision == "tf32"),
      map_to_strings(options.templates,
                     [](const fs::path& file) { return fs::absolute(file).string(); }),
      fs::current_path()};
  if (options.dumps_ir) generation.dump = [&](const std::string& text) { console.say(text); };
  TracedTask task = traced;
  const std::vector<compiler::Launch> launches = exporter::generate_kernels(
      graph_of(traced.forward), task.forward.storages, generation, runner);
  return solution_file(task, launches, options);
}

}  // namespace precast::generate

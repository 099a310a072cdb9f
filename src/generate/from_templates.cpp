#include "generate/from_templates.hpp"

#include <fmt/format.h>

#include "cache/store.hpp"
#include "export/generated_kernels.hpp"
#include "generate/solution_file.hpp"
#include "generate/template_choice.hpp"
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

class Compilation {
 public:
  Compilation(const TracedTask& traced, const Options& options, worker::JobRunner& runner)
      : traced_(traced), options_(options), runner_(runner) {}

  struct Result {
    std::vector<compiler::Launch> launches;
    std::string text;
  };

  Result run(TemplatesBySite templates, std::function<void(const std::string&)> dump = {}) {
    const exporter::Generation generation{
        options_.is_for_ascend() ? exporter::ascend_tile_target()
                                 : exporter::gpu_tile_target(options_.gpu(), options_.backend,
                                                             options_.precision == "tf32"),
        map_to_strings(options_.templates,
                       [](const fs::path& file) { return fs::absolute(file).string(); }),
        fs::current_path(), std::move(templates), std::move(dump)};
    TracedTask task = traced_;
    Result result{exporter::generate_kernels(graph_of(traced_.forward), task.forward.storages,
                                             generation, runner_),
                  {}};
    result.text = solution_file(task, result.launches, options_);
    return result;
  }

  TemplatesBySite tune(const fs::path& task) {
    if (options_.is_for_ascend() || options_.backend != "triton")
      throw wrong_input({}, "`--tune` works only for Triton kernels on a GPU", "leave it out");
    worker::Pool pool(check::running_settings(worker::plain_settings(), check::DeviceKind::gpu));
    if (const check::Gpu gpu = check::find_gpu(pool); !options_.gpu().runs_on(gpu.chip))
      throw machine_lacks(
          fmt::format("code for {} cannot be tuned on this {}", options_.target, gpu.name),
          "name this GPU's target with --target");
    const std::vector<compiler::Launch> launches = run({}).launches;
    const TemporaryFolder folder;
    messages::generate::TimeLaunches request{
        fs::absolute(task), {}, cache::default_folder() / "timing.lock"};
    for (const TemplatesBySite& templates : templates_to_measure(launches)) {
      request.solutions.push_back(folder.path() /
                                  fmt::format("candidates_{}.py", request.solutions.size()));
      write_file(request.solutions.back(), run(templates).text);
    }
    if (request.solutions.size() < 2) return {};
    const worker::Answer answer = pool.ask(worker::make_request(request));
    if (const messages::Problem* problem = answer.problem()) throw error_of_task(*problem);
    return fastest_templates(launches, answer.result<messages::generate::LaunchTimes>());
  }

 private:
  const TracedTask& traced_;
  const Options& options_;
  worker::JobRunner& runner_;
};

}  // namespace

worker::Job trace_job(const fs::path& task) {
  const messages::generate::TraceTask request{
      .source = {.name = "Model", .file = fs::absolute(task)},
      .target = languages::encode_target(*find_target({"sm_90a", {}}))};
  return {worker::make_request(request, {"torch"}), "tracing " + task.string()};
}

std::string solution_text(const fs::path& task, const worker::Answer& trace, const Options& options,
                          worker::JobRunner& runner, Console& console) {
  if (const messages::Problem* problem = trace.problem()) throw error_of_task(*problem);
  Compilation compilation(trace.result<TracedTask>(), options, runner);
  std::function<void(const std::string&)> dump;
  if (options.dumps_ir) dump = [&](const std::string& text) { console.say(text); };
  return compilation.run(options.tunes ? compilation.tune(task) : TemplatesBySite{}, dump).text;
}

}  // namespace precast::generate

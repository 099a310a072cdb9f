#include "generate/from_templates.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "base/match.hpp"
#include "fusion/passes.hpp"
#include "languages/python_source.hpp"
#include "messages/generate.hpp"

namespace precast::generate {
namespace {

using messages::generate::TracedTask;

constexpr std::string_view core_query =
    "_CORES = "
    "triton.runtime.driver.active.utils.get_device_properties(torch_npu.npu.current_device())\n";

std::string tuple_text(const Strings& items) {
  return "(" + join(items, ", ") + (items.size() == 1 ? ",)" : ")");
}

// Writes the source of `ModelNew.forward`.
class ForwardWriter {
 public:
  ForwardWriter(const TracedTask& task, const Options& options)
      : task_(task), options_(options), lines_(task.checks) {}

  void add(const fusion::Launch& launch) {
    const bool is_triton = options_.backend == "triton";
    Strings arguments;
    for (const messages::fusion::Parameter& parameter : launch.kernel.parameters) {
      arguments.push_back(match(
          parameter,
          [&](const messages::fusion::PointerParameter& each) { return name_of(each.storage); },
          [](const messages::fusion::NumberParameter& each) { return each.number; }));
      if (!is_triton)
        arguments.back() = fmt::format("{0}.as_strided(({0}.numel(),), (1,))", arguments.back());
    }
    for (const auto& [name, value] : launch.kernel.options)
      arguments.push_back(name + "=" + to_text(messages::encode(value)));
    std::string grid = launch.kernel.grid;
    if (options_.is_for_ascend())
      grid = fmt::format("min({}, _CORES['{}'])", grid,
                         launch.kernel.uses_dot ? "num_aicore" : "num_vectorcore");
    lines_.push_back(fmt::format("{}{}({})", launch.name, is_triton ? "[(" + grid + ",)]" : "()",
                                 join(arguments, ", ")));
  }

  std::string finish() {
    std::string returned = task_.returned;
    for (const size_t storage : task_.results)
      returned = replace_all(returned, fmt::format("{{{}}}", storage), name_of(storage));
    lines_.push_back("return " + returned);
    return fmt::format("    def forward({}):\n        {}\n", task_.signature,
                       join(lines_, "\n        "));
  }

 private:
  // The first use of a storage also writes the line that allocates it, or makes it contiguous.
  std::string name_of(size_t index) {
    if (names_.contains(index)) return names_[index];
    const messages::trace::Storage& storage = task_.storages.at(index);
    std::string name = storage.parameter;
    if (const auto& layout = storage.layout; layout && name.empty()) {
      name = fmt::format("buffer{}", buffer_count_++);
      lines_.push_back(fmt::format("{} = torch.empty_strided({}, {}, dtype={}, device={})", name,
                                   tuple_text(layout->sizes), tuple_text(layout->strides),
                                   layout->dtype, device()));
    } else if (name.empty()) {
      throw std::logic_error("a temporary has no layout");
    } else if (const std::string plain = name.substr(0, name.rfind(".contiguous()"));
               plain != name && is_identifier(plain)) {
      lines_.push_back(fmt::format("{} = {}", plain, std::exchange(name, plain)));
    }
    return names_[index] = name;
  }

  [[nodiscard]] std::string device() const {
    if (task_.storages.empty() || task_.storages[0].parameter.empty())
      return options_.is_for_ascend() ? "'npu'" : "'cuda'";
    return replace_all(task_.storages[0].parameter, ".contiguous()", "") + ".device";
  }

  const TracedTask& task_;
  const Options& options_;
  Strings lines_;
  std::map<size_t, std::string> names_;
  int buffer_count_ = 0;
};

std::string imports_text(const TracedTask& task, const std::string& kernels,
                         const std::string& forward, bool is_for_ascend) {
  Strings lines = concatenate({task.imports, {"import torch"}, fusion::imports_of(kernels)});
  if (is_for_ascend) lines.emplace_back("import torch_npu");
  if (forward.find("cdiv(") != std::string::npos) lines.emplace_back("from triton import cdiv");
  if (forward.find("next_pow2(") != std::string::npos)
    lines.emplace_back("from triton import next_power_of_2 as next_pow2");
  const auto rank = [](const std::string& line) {
    return std::tuple{!line.starts_with("from __future__"), line.starts_with("from"), line};
  };
  std::sort(lines.begin(), lines.end(),
            [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  return join(lines, "\n") + "\n" + (is_for_ascend ? "\n" + std::string(core_query) : "");
}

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
  const auto& task = trace.result<TracedTask>();
  fusion::Options tiling{
      options.is_for_ascend() ? fusion::ascend_target()
                              : fusion::gpu_target(options.gpu(), options.backend),
      map_to_strings(options.templates,
                     [](const fs::path& file) { return fs::absolute(file).string(); }),
      fs::current_path()};
  if (options.dumps_ir) tiling.dump = [&](const std::string& text) { console.say(text); };

  Strings kernels;
  ForwardWriter writer(task, options);
  for (const fusion::Launch& launch :
       fusion::lower(fusion::make_graph(task.steps, task.storages, task.results), tiling, runner)) {
    if (launch.is_foreign())
      throw wrong_input(languages::location_in_python(launch.place(), fs::current_path(), {}),
                        "a task must be plain PyTorch",
                        "export code that has kernels as a `[function]` with `fuse = true`");
    if (!contains(kernels, launch.kernel.text)) kernels.push_back(launch.kernel.text);
    writer.add(launch);
  }
  const std::string forward = writer.finish();
  const std::string all = join(kernels, "\n\n");
  return fmt::format("\"\"\"Generated by Precast, for {}.\"\"\"\n\n{}\n\n{}\n\n{}\n\n{}",
                     options.is_for_ascend() ? "Triton-Ascend" : options.gpu().name,
                     imports_text(task, all, forward, options.is_for_ascend()), all,
                     task.constructor, forward);
}

}  // namespace precast::generate

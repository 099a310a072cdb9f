#include "generate/from_templates.hpp"

#include <fmt/format.h>

#include "fusion/passes.hpp"
#include "languages/python_source.hpp"

namespace precast::generate {
namespace {

constexpr std::string_view core_query =
    "_CORES = "
    "triton.runtime.driver.active.utils.get_device_properties(torch_npu.npu.current_device())\n";

std::string tuple_text(const Strings& items) {
  return "(" + join(items, ", ") + (items.size() == 1 ? ",)" : ")");
}

class ForwardWriter {
 public:
  ForwardWriter(const Json& trace, const Options& options)
      : trace_(trace), options_(options), lines_(trace.at("checks")) {}

  void add(const fusion::Launch& launch) {
    const bool is_triton = options_.backend == "triton";
    Strings arguments;
    for (const Json& each : launch.kernel.at("parameters")) {
      arguments.push_back(each.contains("storage") ? name_of(each["storage"])
                                                   : each.value("number", ""));
      if (!is_triton)
        arguments.back() = fmt::format("{0}.as_strided(({0}.numel(),), (1,))", arguments.back());
    }
    for (const auto& [name, value] : launch.kernel.at("options").items())
      arguments.push_back(name + "=" + to_text(value));
    std::string grid = launch.kernel.at("grid");
    if (options_.is_for_ascend())
      grid = fmt::format("min({}, _CORES['{}'])", grid,
                         launch.kernel.at("uses_dot") ? "num_aicore" : "num_vectorcore");
    lines_.push_back(fmt::format("{}{}({})", launch.name, is_triton ? "[(" + grid + ",)]" : "()",
                                 join(arguments, ", ")));
  }

  std::string finish() {
    std::string returned = trace_.at("returned");
    for (size_t i = 0; i < trace_.at("storages").size(); ++i) {
      if (trace_["storages"][i].contains("is_result"))
        returned = replace_all(returned, fmt::format("{{{}}}", i), name_of(i));
    }
    lines_.push_back("return " + returned);
    return fmt::format("    def forward({}):\n        {}\n", trace_.value("signature", ""),
                       join(lines_, "\n        "));
  }

 private:
  // It is allocated, or made dense, where it is first needed.
  std::string name_of(size_t index) {
    if (names_.contains(index)) return names_[index];
    const Json& storage = trace_.at("storages").at(index);
    std::string name = storage.value("parameter", "");
    if (name.empty()) {
      name = fmt::format("buffer{}", buffer_count_++);
      lines_.push_back(fmt::format("{} = torch.empty_strided({}, {}, dtype={}, device={})", name,
                                   tuple_text(storage.at("sizes")),
                                   tuple_text(storage.at("strides")), storage.value("dtype", ""),
                                   device()));
    } else if (const std::string plain = name.substr(0, name.rfind(".contiguous()"));
               plain != name && is_identifier(plain)) {
      lines_.push_back(fmt::format("{} = {}", plain, std::exchange(name, plain)));
    }
    return names_[index] = name;
  }

  [[nodiscard]] std::string device() const {
    const Json& storages = trace_.at("storages");
    if (storages.empty() || !storages[0].contains("parameter"))
      return options_.is_for_ascend() ? "'npu'" : "'cuda'";
    return replace_all(storages[0]["parameter"], ".contiguous()", "") + ".device";
  }

  const Json& trace_;
  const Options& options_;
  Strings lines_;
  std::map<size_t, std::string> names_;
  int buffer_count_ = 0;
};

std::string imports_text(const Json& trace, const std::string& kernels, const std::string& forward,
                         bool is_for_ascend) {
  Strings lines = concatenate({trace.at("imports"), {"import torch"}, fusion::imports_of(kernels)});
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

}  // namespace

worker::Job trace_job(const fs::path& task) {
  return {{"generate.trace", {{"torch"}}},  // TEMPORARY
          "tracing " + task.string()};
}

std::string solution_text(const Json& trace, const Options& options, worker::JobRunner& runner,
                          Console& console) {
  if (trace.contains("error")) {
    const Json& error = trace["error"];
    const std::string kind = error.at("kind");
    throw Error(kind == "refused"           ? ExitStatus::failed
                : kind == "missing_package" ? ExitStatus::machine_lacks
                                            : ExitStatus::wrong_input,
                {{error.at("message"), languages::location_in_python(error, fs::current_path(), {}),
                  error.value("hint", ""), error.value("details", "")}});
  }
  fusion::Options tiling{
      options.is_for_ascend() ? fusion::ascend_json()
                              : fusion::gpu_json(options.gpu(), options.backend),
      map_to_strings(options.templates,
                     [](const fs::path& file) { return fs::absolute(file).string(); }),
      fs::current_path()};
  if (options.dumps_ir) tiling.dump = [&](const std::string& text) { console.say(text); };

  Strings kernels;
  ForwardWriter writer(trace, options);
  for (const fusion::Launch& launch : fusion::lower(trace, tiling, runner)) {
    if (launch.name.empty())
      throw wrong_input(languages::location_in_python(*launch.step, fs::current_path(), {}),
                        "a task must be plain PyTorch",
                        "export code that has kernels as a `[function]` with `fuse = true`");
    if (const std::string text = launch.kernel.at("text"); !contains(kernels, text))
      kernels.push_back(text);
    writer.add(launch);
  }
  const std::string forward = writer.finish();
  const std::string all = join(kernels, "\n\n");
  return fmt::format("\"\"\"Generated by Precast, for {}.\"\"\"\n\n{}\n\n{}\n\n{}\n\n{}",
                     options.is_for_ascend() ? "Triton-Ascend" : options.gpu().name,
                     imports_text(trace, all, forward, options.is_for_ascend()), all,
                     trace.value("constructor", ""), forward);
}

}  // namespace precast::generate

#include "generate/solution_file.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "base/match.hpp"
#include "expr/syntax.hpp"
#include "languages/python_source.hpp"

namespace precast::generate {
namespace {

using messages::generate::TracedForward;
using messages::generate::TracedTask;

constexpr std::string_view core_query =
    "_CORES = "
    "triton.runtime.driver.active.utils.get_device_properties(torch_npu.npu.current_device())\n";

constexpr std::string_view aligning_function = R"(def _aligned(tensor):
    # A tensor descriptor must start at a multiple of 16 bytes.
    return tensor if tensor.data_ptr() % 16 == 0 else tensor.clone()
)";

constexpr std::string_view offset_function = R"(def _from(tensor, offset):
    return tensor.as_strided((1,), (1,), tensor.storage_offset() + offset)
)";

std::string tuple_text(const Strings& items) {
  return "(" + join(items, ", ") + (items.size() == 1 ? ",)" : ")");
}

// Writes the source of `ModelNew.forward`.
class ForwardWriter {
 public:
  ForwardWriter(const TracedForward& forward, const Options& options)
      : forward_(forward), options_(options), lines_(forward.checks) {}

  void add(const compiler::Launch& launch) {
    const bool is_triton = options_.backend == "triton";
    Strings arguments;
    std::vector<size_t> storages;
    for (const messages::templates::Parameter& parameter : launch.kernel.parameters) {
      arguments.push_back(match(
          parameter,
          [&](const messages::templates::PointerParameter& each) {
            storages.push_back(each.storage);
            return name_of(each.storage);
          },
          [](const messages::templates::NumberParameter& each) { return each.number; },
          [&](const messages::templates::DescriptorParameter& each) {
            storages.push_back(each.base);
            return descriptor_text(each, launch.kernel.text.starts_with("@gluon"));
          }));
      if (!is_triton)
        arguments.back() = fmt::format("{0}.as_strided(({0}.numel(),), (1,))", arguments.back());
    }
    for (const auto& [name, value] : launch.kernel.options) {
      const bool* flag = std::get_if<bool>(&value);
      arguments.push_back(name + "=" +
                          (flag == nullptr ? to_text(messages::encode(value))
                           : *flag         ? "True"
                                           : "False"));
    }
    std::string grid = launch.kernel.grid;
    if (options_.is_for_ascend())
      grid = fmt::format("min({}, _CORES['{}'])", grid,
                         launch.kernel.uses_dot ? "num_aicore" : "num_vectorcore");
    lines_.push_back(fmt::format("{}{}({})", launch.name, is_triton ? "[(" + grid + ",)]" : "()",
                                 join(arguments, ", ")));
    for (const size_t storage : storages) last_uses_[storage] = lines_.size() - 1;
  }

  std::string finish(const std::string& signature) {
    free_temporaries();
    std::string returned = forward_.returned;
    for (const size_t storage : forward_.results)
      returned = replace_all(returned, fmt::format("{{{}}}", storage), name_of(storage));
    lines_.push_back("return " + returned);
    return fmt::format("    def forward({}):\n        {}\n", signature, join(lines_, "\n        "));
  }

 private:
  std::string descriptor_text(const messages::templates::DescriptorParameter& about,
                              bool is_gluon) {
    std::string base = name_of(about.base);
    if (!forward_.storages[about.base].parameter.empty()) base = "_aligned(" + base + ")";
    if (about.offset != "0") base = fmt::format("_from({}, {})", base, about.offset);
    const std::string block = fmt::format("[{}]", fmt::join(about.block, ", "));
    const std::string common = fmt::format("{}, [{}], [{}], {}", base, join(about.shape, ", "),
                                           join(about.strides, ", "), block);
    if (!is_gluon) return fmt::format("TensorDescriptor({})", common);
    return fmt::format("GluonDescriptor({}, gl.NVMMASharedLayout.get_default_for({}, gl.{}))",
                       common, block, forward_.dtypes.at(about.type));
  }

  // Later launches then reuse their memory.
  void free_temporaries() {
    std::map<size_t, Strings> names_by_line;
    for (const auto& [storage, line] : last_uses_) {
      if (forward_.storages[storage].parameter.empty() && !contains(forward_.results, storage) &&
          line + 1 < lines_.size())
        names_by_line[line].push_back(names_[storage]);
    }
    for (const auto& [line, names] : names_by_line)
      lines_[line] += "\n        del " + join(names, ", ");
  }

  // The first use of a storage also writes the line that allocates it, or makes it contiguous.
  std::string name_of(size_t index) {
    if (names_.contains(index)) return names_[index];
    const messages::trace::Storage& storage = forward_.storages.at(index);
    std::string name = storage.parameter;
    if (const auto& layout = storage.layout; layout && name.empty()) {
      name = fmt::format("buffer{}", buffer_count_++);
      lines_.push_back(fmt::format("{} = torch.empty_strided({}, {}, dtype={}, device={})", name,
                                   tuple_text(layout->sizes), tuple_text(layout->strides),
                                   "torch." + forward_.dtypes.at(layout->type), device()));
    } else if (name.empty()) {
      throw std::logic_error("a temporary has no layout");
    } else if (const std::string plain = name.substr(0, name.rfind(".contiguous()"));
               plain != name && is_identifier(plain)) {
      lines_.push_back(fmt::format("{} = {}", plain, std::exchange(name, plain)));
    }
    return names_[index] = name;
  }

  [[nodiscard]] std::string device() const {
    if (forward_.storages.empty() || forward_.storages[0].parameter.empty())
      return options_.is_for_ascend() ? "'npu'" : "'cuda'";
    return replace_all(forward_.storages[0].parameter, ".contiguous()", "") + ".device";
  }

  const TracedForward& forward_;
  const Options& options_;
  Strings lines_;
  std::map<size_t, std::string> names_;
  std::map<size_t, size_t> last_uses_;  // the line, by storage
  int buffer_count_ = 0;
};

std::string imports_text(const TracedTask& task, const std::string& kernels,
                         const std::string& forward, bool is_for_ascend) {
  Strings lines = concatenate({task.imports, {"import torch"}, compiler::imports_of(kernels)});
  if (is_for_ascend) lines.emplace_back("import torch_npu");
  if (forward.find("random.getrandbits(") != std::string::npos) lines.emplace_back("import random");
  if (forward.find("TensorDescriptor(") != std::string::npos)
    lines.emplace_back("from triton.tools.tensor_descriptor import TensorDescriptor");
  if (forward.find("GluonDescriptor(") != std::string::npos)
    lines.emplace_back(
        "from triton.experimental.gluon.nvidia.hopper import TensorDescriptor as GluonDescriptor");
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

compiler::Graph graph_of(const TracedForward& forward) {
  expr::Scope scope;
  expr::Values typical;
  for (const auto& [name, low, high, value] : forward.integers) {
    scope[name] = expr::Expr::of({.name = name, .lowest = low, .highest = high});
    typical[name] = value;
  }
  for (const std::string& name : forward.floats)
    scope[name] = expr::Expr::of({.name = name, .type = expr::Type::real});
  const auto parse = [scope](const std::string& text) {
    return expr::resolve(expr::parse_printed(Text::standalone("a traced size", text)), scope);
  };
  compiler::Graph graph =
      compiler::make_graph(forward.steps, forward.storages, {parse, {}, typical}, forward.results);
  // See `aligning_function`.
  for (compiler::Storage& storage : graph.storages) storage.is_aligned = true;
  // A kernel must not write to an aligned copy in place of the caller's tensor.
  for (const compiler::Node& node : graph.nodes) {
    if (!node.is_foreign() && !forward.storages[node.result.storage].parameter.empty())
      graph.storages[node.result.storage].is_aligned = false;
  }
  return graph;
}

std::string solution_file(const TracedTask& task, const std::vector<compiler::Launch>& launches,
                          const Options& options) {
  Strings helpers;
  Strings kernels;
  std::set<std::string> names;
  ForwardWriter writer(task.forward, options);
  for (const compiler::Launch& launch : launches) {
    if (launch.is_foreign())
      throw wrong_input(languages::location_in_python(launch.place(), fs::current_path(), {}),
                        "a task must be plain PyTorch",
                        "export code that has kernels as a `[function]` with `fuse = true`");
    if (names.insert(launch.name).second) kernels.push_back(launch.kernel.text);
    for (const std::string& helper : launch.helpers) {
      if (!contains(helpers, helper)) helpers.push_back(helper);
    }
    writer.add(launch);
  }
  const std::string forward = writer.finish(task.signature);
  if (forward.find("_aligned(") != std::string::npos) kernels.emplace_back(aligning_function);
  if (forward.find("_from(") != std::string::npos) kernels.emplace_back(offset_function);
  const std::string all = join(concatenate({helpers, kernels}), "\n\n");
  return fmt::format("\"\"\"Generated by Precast, for {}.\"\"\"\n\n{}\n\n{}\n\n{}\n\n{}",
                     options.is_for_ascend() ? "Triton-Ascend" : options.gpu().name,
                     imports_text(task, all, forward, options.is_for_ascend()), all,
                     task.constructor, forward);
}

}  // namespace precast::generate

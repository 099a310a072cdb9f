#include "languages/cuda/language.hpp"

#include <fmt/format.h>

#include "binary/verify.hpp"
#include "languages/cuda/jobs.hpp"
#include "languages/given_names.hpp"
#include "languages/images.hpp"
#include "languages/typed_parameters.hpp"

namespace precast::frontend::cuda {
namespace {

uint32_t fixed_size(const expr::Syntax& syntax, const Task& task, std::string_view key,
                    int64_t least, int64_t most) {
  const Expr size = expr::resolve_integer(syntax, task.call().scope);
  if (!size.is_literal()) {
    throw wrong_input(syntax.location, fmt::format("`{}` must be known at build time", key),
                      "use constants, with `specialize` or a variant for each size");
  }
  if (size.as_integer() < least || size.as_integer() > most) {
    throw wrong_input(syntax.location, fmt::format("`{}` is {} here, and can be {} to {}", key,
                                                   size.as_integer(), least, most));
  }
  return static_cast<uint32_t>(size.as_integer());
}

std::shared_ptr<const Kernel> kernel_of(const Task& task, const Json& answer,
                                        binary::KernelFacts& facts) {
  const manifest::CudaSpec& spec = task.recipe->cuda;
  Kernel kernel = load_kernel(answer, answer.at("function"), *task.unit->target, facts);
  kernel.cluster = facts.cluster;
  for (size_t axis = 0; axis < spec.block.size(); ++axis)
    kernel.block.at(axis) = fixed_size(spec.block[axis], task, "block", 1, axis < 2 ? 1024 : 64);
  if (spec.shared_bytes)
    kernel.shared_bytes = fixed_size(*spec.shared_bytes, task, "shared", 0, INT32_MAX);
  if (const uint32_t threads = kernel.block[0] * kernel.block[1] * kernel.block[2];
      facts.most_threads != 0 && threads > facts.most_threads) {
    throw wrong_input(
        spec.block.front().location,
        fmt::format("`block` has {} threads, and the kernel's __launch_bounds__ allow {}", threads,
                    facts.most_threads));
  }
  return std::make_shared<Kernel>(std::move(kernel));
}

void add_argument(const Task& task, const Json& described, Launch& launch, Exprs& conditions) {
  const std::string name = described.at("name");
  const bool is_pointer = described.at("is_pointer");
  const bool is_known = !described.at("type").is_null();
  if (!is_known && !is_pointer) {
    throw wrong_input(task.recipe->source.name.location,
                      fmt::format("parameter `{}` of `{}` is neither a number nor a pointer", name,
                                  task.recipe->source.name.value),
                      "wrap it in a __global__ function that takes its members");
  }
  // A pointer to void, to bytes or to a class such as float4 may stand for elements of any type.
  const DataType* element = data_type(is_known ? described["type"].get<std::string>() : "u8");
  const TypedParameter parameter{name,
                                 {element, is_pointer, described.at("is_const")},
                                 is_pointer && element->is_integer() && element->bytes == 1};
  const Expr value = value_for(parameter, task);
  const int64_t alignment = described.at("alignment");
  if (!is_known && alignment > 1 && value.type() == expr::Type::pointer) {
    conditions.push_back(Expr::make(expr::Op::aligned, {value, Expr::integer(alignment)}));
  }
  launch.arguments.emplace_back(ValueArgument{name, parameter.type, value});
}

void offer(const Task& task, const Json& answer) {
  const Strings templated = answer.at("template_parameters");
  const Strings passed = map_to_strings(
      answer.at("parameters"), [](const Json& p) { return p.at("name").get<std::string>(); });
  check_given_names(*task.entry->point.kernel, *task.recipe, concatenate({templated, passed}));

  binary::KernelFacts facts;
  Launch launch{.kernel = kernel_of(task, answer, facts),
                .grid = resolve_grid(task.recipe->grid, task.call().scope),
                .settings = settings_of(constants_of(task.call()), templated)};
  Exprs conditions = task.conditions();
  for (const Json& parameter : answer.at("parameters"))
    add_argument(task, parameter, launch, conditions);
  for (const Expr& condition : count_in_clusters(launch)) conditions.push_back(condition);
  binary::verify_launch(launch, facts);
  const Kernel& kernel = *launch.kernel;
  task.offer({.name = "", .steps = {launch}}, conditions,
             kernel.shared_bytes + facts.static_shared_bytes,
             excess_of(kernel, facts.static_shared_bytes));
}

}  // namespace

void offer_kernels(KernelBuild& build) {
  const auto job_for = [&](const Task& task) {
    for (const Text& folder : task.recipe->cuda.include_folders) {
      if (std::error_code ignored; fs::is_directory(build.request.project / folder.value, ignored))
        continue;
      throw wrong_input(folder.location, "there is no such folder",
                        "paths are relative to the manifest's folder");
    }
    // A null pointer is passed at run time, so its case shares the others' binary.
    Json constants = Json::object();
    for (const Json all = constants_of(task.call()); const auto& [name, value] : all.items()) {
      if (!value.is_null()) constants[name] = value;
    }
    return kernel_job(*task.recipe, *task.unit->target, constants);
  };
  build.run_tasks(manifest::Language::cuda, job_for, offer);
}

}  // namespace precast::frontend::cuda

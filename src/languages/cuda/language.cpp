// CUDA C++: __global__ functions, and templates of them.

#include <fmt/format.h>

#include "binary/verify.hpp"
#include "languages/cuda/arguments.hpp"
#include "languages/cuda/jobs.hpp"
#include "languages/defined_names.hpp"
#include "languages/nvcc_jobs.hpp"
#include "languages/typed_parameters.hpp"

namespace precast::languages::cuda {
namespace {

class CudaKernel : public ConfiguredKernel {
 public:
  CudaKernel(const DeclaredKernel& declared, const Call& call)
      : declared_(declared), spec_(*declared.spec), call_(call) {}

  [[nodiscard]] worker::Job compile_job(const Arguments& /*arguments*/) const override {
    for (const Text& folder : spec_.cuda.include_folders) {
      if (std::error_code ignored; fs::is_directory(declared_.project / folder.value, ignored))
        continue;
      throw wrong_input(folder.location, "there is no such folder",
                        "paths are relative to the manifest's folder");
    }
    // None is passed as a null pointer at run time, so this case shares a binary with the others.
    messages::Constants constants = constants_of(call_);
    std::erase_if(constants, [](const auto& entry) { return is_none(entry.second); });
    return kernel_job(spec_, *declared_.target, constants);
  }

  [[nodiscard]] Lowered lower(const Compiled& compiled, const Arguments& /*arguments*/,
                              Variant& /*variant*/) const override {
    const auto& result = compiled.answer.result<messages::cuda::CompiledKernel>();
    const Strings passed = map_to_strings(result.parameters, [](const auto& p) { return p.name; });
    check_defined_names(*declared_.entry->kernel, spec_,
                        concatenate({result.template_parameters, passed}));

    const auto [kernel, facts] = load(result);
    Lowered::Part part{{.kernel = kernel,
                        .grid = resolve_grid(spec_.grid, call_.scope),
                        .settings = settings_of(constants_of(call_), result.template_parameters)}};
    add_arguments(result, declared_, call_, part);
    for (const Expr& condition : count_in_clusters(part.launch))
      part.assumptions.push_back(condition);
    binary::verify_launch(part.launch, facts);
    return {{std::move(part)},
            kernel->shared_bytes + facts.static_shared_bytes,
            find_exceeded_limit(*kernel, facts.static_shared_bytes)};
  }

 private:
  [[nodiscard]] uint32_t fixed_size(const expr::Syntax& syntax, std::string_view key, int64_t least,
                                    int64_t most) const {
    const Expr size = expr::resolve_integer(syntax, call_.scope);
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

  [[nodiscard]] LoadedKernel load(const messages::cuda::CompiledKernel& result) const {
    const manifest::CudaSpec& launch = spec_.cuda;
    binary::KernelFacts facts;
    Kernel kernel = load_kernel(result.image, result.function, *declared_.target, facts);
    kernel.cluster = facts.cluster;
    for (size_t axis = 0; axis < launch.block.size(); ++axis)
      kernel.block.at(axis) = fixed_size(launch.block[axis], "block", 1, axis < 2 ? 1024 : 64);
    if (launch.shared_bytes)
      kernel.shared_bytes = fixed_size(*launch.shared_bytes, "shared", 0, INT32_MAX);
    if (const uint32_t threads = kernel.block[0] * kernel.block[1] * kernel.block[2];
        facts.most_threads != 0 && threads > facts.most_threads) {
      throw wrong_input(
          launch.block.front().location,
          fmt::format("`block` has {} threads, and the kernel's __launch_bounds__ allow {}",
                      threads, facts.most_threads));
    }
    return {std::make_shared<Kernel>(std::move(kernel)), facts};
  }

  const DeclaredKernel& declared_;
  const manifest::VariantSpec& spec_;
  const Call& call_;
};

class Cuda : public Language {
 public:
  Cuda()
      : Language("CUDA C++",
                 {.name = "cuda",
                  .keys = {"grid", "block", "shared", "include_dirs", "defines", "nvcc_flags"},
                  .required_keys = {"grid", "block"},
                  .is_python = false}) {}

  void check_target(const Target& target, const Location& location) const override {
    check_nvidia_target(target, location);
  }

  [[nodiscard]] std::vector<Configurations> configurations(const DeclaredKernel& kernel,
                                                           size_t case_index) const override {
    return single_configuration(kernel, case_index,
                                {std::make_shared<CudaKernel>(kernel, kernel.calls[case_index])});
  }
};

}  // namespace

}  // namespace precast::languages::cuda

namespace precast::languages {

const Language& cuda_language() {
  static const cuda::Cuda language;
  return language;
}

}  // namespace precast::languages

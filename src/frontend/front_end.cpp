#include "frontend/front_end.hpp"

#include "frontend/cuda/front_end.hpp"
#include "frontend/function/front_end.hpp"
#include "frontend/tilelang/front_end.hpp"
#include "frontend/triton/front_end.hpp"

namespace precast::frontend {

Result build_programs(const Request& request, worker::JobRunner& runner) {
  Result result;
  KernelBuild kernels(request, runner, result);
  tilelang::infer_signatures(kernels);
  kernels.bind();
  triton::offer_kernels(kernels);
  tilelang::offer_kernels(kernels);
  cuda::offer_kernels(kernels);
  kernels.assemble();
  function::add_functions(request, runner, result);
  return result;
}

Result declare_programs(const Request& request, worker::JobRunner& runner) {
  Result result;
  KernelBuild kernels(request, runner, result);
  tilelang::infer_signatures(kernels);
  for (KernelEntry& entry : kernels.entries)
    result.programs.push_back(std::move(entry.point.program));
  for (manifest::EntryPoint& entry : manifest::list_entry_points(*request.manifest)) {
    if (entry.function != nullptr) result.programs.push_back(std::move(entry.program));
  }
  return result;
}

}  // namespace precast::frontend

#include "export/programs.hpp"

#include "export/function/functions.hpp"
#include "export/kernel/signatures.hpp"
#include "export/kernel/tuned.hpp"
#include "export/kernel/variants.hpp"
#include "expr/search.hpp"

namespace precast::exporter {

Result build_programs(const Request& request, worker::JobRunner& runner) {
  Result result;
  KernelBuild kernels(request, runner, result);
  infer_signatures(kernels);
  add_tuned_variants(kernels);
  kernels.bind();
  compile_variants(kernels);
  restrict_tuned_variants(kernels);
  kernels.assemble();
  function::add_functions(request, runner, result);
  warn_of_stale_results(request, result);
  return result;
}

Result declare_programs(const Request& request, worker::JobRunner& runner) {
  Result result;
  KernelBuild kernels(request, runner, result);
  infer_signatures(kernels);
  for (KernelEntry& entry : kernels.entries)
    result.programs.push_back(std::move(entry.point.program));
  for (manifest::EntryPoint& entry : manifest::list_entry_points(*request.manifest)) {
    if (entry.function != nullptr) result.programs.push_back(std::move(entry.program));
  }
  for (const auto& model : request.manifest->models)
    result.models.push_back({model->name.value, model->sizes});
  return result;
}

}  // namespace precast::exporter

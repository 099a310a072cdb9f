#include "frontend/front_end.hpp"

#include "frontend/function/front_end.hpp"
#include "frontend/triton/front_end.hpp"

namespace precast::frontend {

Result build_programs(const Request& request, worker::JobRunner& runner) {
  Result result;
  triton::add_kernels(request, runner, result);
  function::add_functions(request, runner, result);
  return result;
}

}  // namespace precast::frontend

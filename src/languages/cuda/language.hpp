// `cuda` kernels: __global__ functions, and templates of them.
#pragma once

#include "export/kernel/kernels.hpp"

namespace precast::frontend::cuda {

void offer_kernels(KernelBuild& build);

}  // namespace precast::frontend::cuda

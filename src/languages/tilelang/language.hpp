// `tilelang` kernels. A worker lowers the program, and nvcc compiles what comes of that.
#pragma once

#include "export/kernel/kernels.hpp"

namespace precast::frontend::tilelang {

// For the tables that have none: the first variant's parameters, then its dynamic dimensions.
void infer_signatures(KernelBuild& build);
void offer_kernels(KernelBuild& build);

}  // namespace precast::frontend::tilelang

// For a table with no `signature`, takes that of its first variant from the kernel itself.
#pragma once

#include "export/kernel/kernels.hpp"

namespace precast::exporter {

void infer_signatures(KernelBuild& build);

}  // namespace precast::exporter

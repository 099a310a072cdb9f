// For a table with no `signature`, infers one from the kernel of its first variant.
#pragma once

#include "export/kernel/kernels.hpp"

namespace precast::exporter {

void infer_signatures(KernelBuild& build);

}  // namespace precast::exporter

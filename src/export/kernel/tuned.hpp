// Puts the results of `precast tune` to use, and notices when they are stale.
#pragma once

#include "export/kernel/kernels.hpp"
#include "tune/results/picks.hpp"

namespace precast::exporter {

// The declared variant that a tuning file's setting stands for, if the manifest still declares it.
std::optional<manifest::VariantSpec> variant_for(const manifest::KernelSpec& kernel,
                                                 const Json& stored);

// Before a kernel's own declared variants, which still serve whatever the tuned ones cannot.
void add_tuned_variants(KernelBuild& build);
// Narrows their results to the sizes that they were picked for.
void confine_tuned_variants(KernelBuild& build);

void warn_of_stale_results(const Request& request, Result& result);

}  // namespace precast::exporter

// Puts the results of `precast tune` to use, and notices when they are stale.
#pragma once

#include "export/kernel/kernels.hpp"
#include "tune/results/picks.hpp"

namespace precast::exporter {

// Returns the variant that a tuning file's setting describes, if the manifest still declares it.
std::optional<manifest::VariantSpec> variant_for(const manifest::KernelSpec& kernel,
                                                 const Json& stored);

// Inserts the tuned variants before the kernel's own, which still serve the remaining calls.
void add_tuned_variants(KernelBuild& build);
// Restricts each tuned variant to the sizes that it was picked for.
void restrict_tuned_variants(KernelBuild& build);

void warn_of_stale_results(const Request& request, Result& result);

}  // namespace precast::exporter

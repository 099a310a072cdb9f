// Puts the results of `precast tune` to use, and notices when they are stale.
#pragma once

#include "export/kernel/kernels.hpp"
#include "tune/results/picks.hpp"

namespace precast::frontend {

Json row_json(const manifest::SearchRow& row);

// The recipe that a tuning file's setting stands for, if the manifest still declares it.
std::optional<manifest::VariantSpec> recipe_for(const manifest::KernelSpec& kernel,
                                                const Json& setting);

// Before a kernel's own recipes, which still serve whatever the tuned ones cannot.
void add_tuned_recipes(KernelBuild& build);
// Narrows their offers to the sizes that they were picked for.
void confine_tuned_offers(KernelBuild& build);

void warn_of_stale_results(const Request& request, Result& result);

}  // namespace precast::frontend

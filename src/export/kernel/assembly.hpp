// Orders the compiled variants of one case and target, and gives them their names and guards.
#pragma once

#include <set>
#include <vector>

#include "export/kernel/kernels.hpp"

namespace precast::exporter {

// Leaves out variants that no call can reach. Adds a spec to `built_or_dropped` if it was built or
// was dropped for a stated reason, so that it gets no "never chosen" warning. Throws Error if
// nothing fits the target's limits.
void assemble_case(const Case& where, const Target& target, std::vector<SpecResult>& results,
                   Program& program, std::set<const manifest::VariantSpec*>& built_or_dropped,
                   Diagnostics& warnings);

}  // namespace precast::exporter

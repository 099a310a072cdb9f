// Puts the compiled groups for one case and target in order, under their names and guards.
#pragma once

#include <set>
#include <vector>

#include "export/kernel/kernels.hpp"

namespace precast::exporter {

// Leaves out what no call can reach. Adds the declared variants that remain, or were dropped with a
// reason of their own, to `accounted_for`. Throws Error if the target's limits leave nothing.
void assemble_case(const Case& where, const Target& target, std::vector<SpecResult>& results,
                   Program& program, std::set<const manifest::VariantSpec*>& accounted_for,
                   Diagnostics& warnings);

}  // namespace precast::exporter

// Applies a kernel's decorators to the call that the manifest declares.
#pragma once

#include "languages/triton/description.hpp"

namespace precast::languages::triton {

// Returns one list for each possible result of autotune pruning. A configuration has one call for
// each reachable code path through the heuristics.
std::vector<Configurations> list_configurations(const DeclaredKernel& kernel, size_t case_index);

}  // namespace precast::languages::triton

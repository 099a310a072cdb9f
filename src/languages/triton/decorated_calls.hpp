// Joins a declared call with what the kernel's decorators do to it.
#pragma once

#include "languages/triton/description.hpp"

namespace precast::languages::triton {

// One list for each way that pruning can go. A configuration has one call for each code path
// through the heuristics, without the paths that no call can take.
std::vector<Configurations> list_configurations(const DeclaredKernel& kernel, size_t case_index);

}  // namespace precast::languages::triton

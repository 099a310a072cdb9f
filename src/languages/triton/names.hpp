// Checks the names in a manifest against those that its kernels really have.
#pragma once

#include "languages/triton/description.hpp"

namespace precast::languages::triton {

// Throws an Error that lists each name that means nothing, and each parameter that has no value.
// A name is used if any variant uses it, since variants with sources of their own inherit it too.
// So nothing counts as unused if some variant is not among these.
void check_names(std::span<const DeclaredKernel* const> kernels);

}  // namespace precast::languages::triton

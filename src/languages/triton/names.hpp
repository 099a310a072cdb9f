// Checks the names in a manifest against those that its kernels really have.
#pragma once

#include "languages/triton/description.hpp"

namespace precast::languages::triton {

// Throws an Error that lists each unused name, and each parameter that has no value. A name counts
// as used if any variant uses it, because variants with their own sources inherit it too. So no
// name counts as unused if some variant is missing from `kernels`.
void check_names(std::span<const DeclaredKernel* const> kernels);

}  // namespace precast::languages::triton

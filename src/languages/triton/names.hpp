// Holds the names in a manifest against those that its kernels really have.
#pragma once

#include <vector>

#include "languages/triton/description.hpp"

namespace precast::frontend::triton {

struct DescribedRecipe {
  const manifest::VariantSpec* recipe;
  const Description* description;
};

// Throws an Error that lists each name that means nothing, and each parameter that has no value.
// A name is used if any variant uses it, since variants with sources of their own inherit it too.
// So where `is_partial`, as when a variant's targets are not being built, nothing counts as unused.
void check_names(const manifest::KernelSpec& kernel, const std::vector<DescribedRecipe>& recipes,
                 bool is_partial);

}  // namespace precast::frontend::triton

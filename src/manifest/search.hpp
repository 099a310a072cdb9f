// A declared search space: the settings that `precast tune` tries.
#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

// The product of the entries, which are written as those of `specialize`. Throws Error.
std::vector<SearchRow> read_search(const Node& node);

// The compile options that may stand beside a kernel's other keys.
const Strings& option_keys();

// Sets the row's constants and options, in place of any that the declared variant has.
void apply_row(const SearchRow& row, VariantSpec& declared);

}  // namespace precast::manifest

// A declared search space: the settings that `precast tune` tries.
#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

// Returns every combination of the entries, which have the same form as in `specialize`. Throws
// Error.
std::vector<SearchRow> read_search(const Node& node);

// Returns the compile options that can be written directly in a kernel's table.
const Strings& option_keys();

// Sets the row's constants and options in the variant, replacing any of the same name.
void apply_row(const SearchRow& row, VariantSpec& spec);

}  // namespace precast::manifest

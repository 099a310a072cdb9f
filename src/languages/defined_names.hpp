// Collects the names that a kernel's table defines, and the names that its expressions use.
#pragma once

#include <set>

#include "manifest/manifest.hpp"

namespace precast::languages {

using NameSet = std::set<std::string>;

void add_names(const manifest::Binding& binding, NameSet& names);
NameSet names_in_expressions(const manifest::KernelSpec& kernel);
// Returns the names in `signature`, `specialize`, `constants`, `derived` and `bind`, in that order.
std::vector<Text> defined_names(const manifest::KernelSpec& kernel,
                                const manifest::VariantSpec& spec);

// Throws Error for a defined name that nothing uses: it is not among the `known` names of the
// variant's source, and no expression or other source has it.
void check_defined_names(const manifest::KernelSpec& kernel, const manifest::VariantSpec& spec,
                         const Strings& known);

}  // namespace precast::languages

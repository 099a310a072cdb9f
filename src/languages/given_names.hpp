// The names that a kernel's table gives values to, and those that it uses.
#pragma once

#include <set>

#include "manifest/manifest.hpp"

namespace precast::languages {

using NameSet = std::set<std::string>;

void add_names(const manifest::Binding& binding, NameSet& names);
NameSet names_in_expressions(const manifest::KernelSpec& kernel);
// In the order that a reader meets them.
std::vector<Text> given_names(const manifest::KernelSpec& kernel,
                              const manifest::VariantSpec& declared);

// Throws Error for a name that is not `known` to the declared variant's source, and that nothing
// else uses.
void check_given_names(const manifest::KernelSpec& kernel, const manifest::VariantSpec& declared,
                       const Strings& known);

}  // namespace precast::languages

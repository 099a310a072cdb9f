// For `--tune`: chooses each launch's template by its measured time.
//
// A launch's template changes no other launch. So the first solution that is measured has the first
// candidate of every launch, the second has the second candidates, and so on.
#pragma once

#include "compiler/compiler.hpp"
#include "messages/generate.hpp"

namespace precast::generate {

using TemplatesBySite = std::map<std::string, std::string>;

// Returns the templates of each solution to measure.
std::vector<TemplatesBySite> templates_to_measure(const std::vector<compiler::Launch>& launches);

TemplatesBySite fastest_templates(const std::vector<compiler::Launch>& launches,
                                  const messages::generate::LaunchTimes& times);

}  // namespace precast::generate

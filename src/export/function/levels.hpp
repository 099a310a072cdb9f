// Decides which hints a path is compiled with. There are up to three kinds of specialisation level:
//
//   an example's   all that the JIT would assume for those sizes
//   aligned        aligned pointers and rows, whatever the number of rows
//   general        only what holds for every call
#pragma once

#include "export/function/traced_steps.hpp"

namespace precast::exporter::function {

struct SpecializationLevel {
  std::string name;
  Exprs conditions;
  TracedSteps trace;  // with its hints decided
};

// In order of preference. The last has no conditions.
std::vector<SpecializationLevel> list_levels(const FunctionCase& function_case, const Path& path,
                                             const TracedSteps& trace);

// Values with the example's own, if such a call takes this path.
std::optional<expr::Values> example_on_path(const FunctionCase& function_case,
                                            const manifest::Example& example, const Path& path);

}  // namespace precast::exporter::function

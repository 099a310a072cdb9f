// Decides which hints a path is compiled with. Each choice is a specialisation level:
//
//   example        every hint that the JIT would use for the example's sizes
//   aligned        aligned pointers and rows, whatever the number of rows
//   general        only the hints that are true of every call
#pragma once

#include "export/function/traced_steps.hpp"

namespace precast::exporter::function {

struct SpecializationLevel {
  std::string name;
  Exprs conditions;
  TracedSteps trace;  // with its hints decided
};

// Returns the levels in order of preference. The last has no conditions.
std::vector<SpecializationLevel> list_levels(const FunctionCase& function_case, const Path& path,
                                             const TracedSteps& trace);

// Returns values that agree with the example and take this path, or nothing if there are none.
std::optional<expr::Values> example_on_path(const FunctionCase& function_case,
                                            const manifest::Example& example, const Path& path);

}  // namespace precast::exporter::function

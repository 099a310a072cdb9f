// Decides which hints a path is compiled with. Each choice is a specialisation level:
//
//   example        the hints that the JIT would use for the example's sizes
//   aligned        aligned pointers and rows, whatever the number of rows
//   large          those of `aligned` that matter to blocks of more than one element per thread
//   pointers       aligned pointers
//   general        only the hints that are true of every call
//
// A level keeps only the hints that matter. `large` and `pointers` exist only where they give
// better code than the levels after them.
#pragma once

#include "export/function/traced_steps.hpp"
#include "export/hints.hpp"

namespace precast::exporter::function {

struct SpecializationLevel {
  std::string name;
  Exprs conditions;
  TracedSteps trace;           // with its hints decided
  bool has_fallbacks = false;  // `large` and `pointers` are made from this level
  bool is_optional = false;    // the build goes on without it, if it does not compile or fit
};

// Returns levels with every hint that could matter, and adds their calls to the search. Throws
// Error.
std::vector<SpecializationLevel> draft_levels(const FunctionCase& function_case, const Path& path,
                                              const TracedSteps& trace, HintSearch& search);
// Call this after the search has run. Returns the levels in order of preference. The last has no
// conditions.
std::vector<SpecializationLevel> choose_levels(const FunctionCase& function_case, const Path& path,
                                               std::vector<SpecializationLevel> drafts,
                                               const HintSearch& search);

// Returns values that agree with the example and take this path, or nothing if there are none.
std::optional<expr::Values> example_on_path(const FunctionCase& function_case,
                                            const manifest::Example& example, const Path& path);

}  // namespace precast::exporter::function

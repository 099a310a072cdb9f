// Decides which hints a path is compiled with. There are up to three kinds of tier:
//
//   an example's   all that the JIT would assume for those sizes
//   aligned        aligned pointers and rows, whatever the number of rows
//   general        only what holds for every call
#pragma once

#include "export/function/trace.hpp"

namespace precast::frontend::function {

struct Tier {
  std::string name;
  Exprs conditions;
  Trace trace;  // with its hints decided
};

// In order of preference. The last has no conditions.
std::vector<Tier> list_tiers(const Subject& subject, const Path& path, const Trace& trace);

// Values with the example's own, if such a call takes this path.
std::optional<expr::Values> example_on_path(const Subject& subject,
                                            const manifest::Example& example, const Path& path);

}  // namespace precast::frontend::function

// A path's steps, as its trace reports them.
#pragma once

#include <variant>

#include "export/function/exploration.hpp"
#include "languages/triton/drafts.hpp"

namespace precast::frontend::function {

struct TracedLaunch {
  triton::Draft draft;  // with every hint that the kernel would take, none of them decided yet
  std::vector<triton::KernelParameter> parameters;
  const Json* step;
};

// A call of a TileLang program, which is any number of launches.
struct TracedProgram {
  Exprs values;  // of its parameters
  const Json* step;
};

using TracedStep = std::variant<TracedLaunch, TracedProgram, Fill, Copy>;

struct Trace {
  std::vector<TracedStep> steps;
  std::vector<Temporary> temporaries;
  // The function took a temporary to be aligned, and that has become one of its outputs.
  Exprs assumptions;
};

// Throws Error.
Trace read_trace(const Subject& subject, const Path& path);

}  // namespace precast::frontend::function

// A path's steps, with the trace's text parsed into expressions.
#pragma once

#include "export/function/exploration.hpp"

namespace precast::exporter::function {

struct TracedKernel {
  const languages::Language* language;
  KernelCall call;  // with every hint that could apply, none of them decided yet
  const messages::trace::KernelCall* step;
};

using TracedStep = std::variant<TracedKernel, Fill, Copy>;

struct TracedSteps {
  std::vector<TracedStep> steps;
  std::vector<Temporary> temporaries;
  // The function took a temporary to be aligned, and that has become one of its outputs.
  Exprs assumptions;
};

// They point into the path's trace. Throws Error.
TracedSteps read_steps(const FunctionCase& function_case, const Path& path);

}  // namespace precast::exporter::function

// A path's steps, with the trace's text parsed into expressions.
#pragma once

#include "export/function/exploration.hpp"

namespace precast::exporter::function {

struct TracedKernel {
  const languages::Language* language;
  KernelCall call;  // has every hint that could apply; each level then keeps some of them
  const messages::trace::KernelCall* step;
};

using TracedStep = std::variant<TracedKernel, Fill, Copy>;

struct TracedSteps {
  std::vector<TracedStep> steps;
  std::vector<Temporary> temporaries;
  // Alignment conditions for outputs. The function allocated them and relied on their alignment,
  // but now the caller provides their memory.
  Exprs assumptions;
};

// The steps point into the path's trace. Throws Error.
TracedSteps read_steps(const FunctionCase& function_case, const Path& path);

}  // namespace precast::exporter::function

// A path's steps, with the trace's text parsed into expressions.
#pragma once

#include "export/function/exploration.hpp"

namespace precast::exporter::function {

struct TracedKernel {
  const languages::Language* language;
  KernelCall call;  // has every hint that could apply; each level then keeps some of them
  const messages::trace::KernelCall* step;
};

using TracedStep = std::variant<TracedKernel, Fill, Copy, Call>;

struct TracedSteps {
  std::vector<TracedStep> steps;
  std::vector<Temporary> temporaries;
  // What the function took for granted of the caller's addresses: that an output which it
  // allocated is aligned, and that two inputs whose addresses it compared are different.
  Exprs assumptions;
  Exprs hints{};  // that the steps need; another level serves a call that misses one
};

bool is_temporary(const Expr& pointer);

// The steps point into the path's trace. Throws Error.
TracedSteps read_steps(const FunctionCase& function_case, const Path& path);

}  // namespace precast::exporter::function

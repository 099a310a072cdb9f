// What a call would do, worked out from the Program instead of the built library.
#pragma once

#include <string>
#include <vector>

#include "expr/evaluate.hpp"
#include "program/program.hpp"

namespace precast {

struct Consideration {
  enum class Outcome { taken, refused, invalid, not_reached };

  const Variant* variant;
  Outcome outcome;
  std::string reason{};
  Strings grids{};  // of the launches of the variant taken
};

struct Verdict {
  int status;  // as the entry point would return
  std::vector<Consideration> considered;
};

// Throws Error, naming it, if a variable that the verdict depends on has no value.
Verdict judge_call(const Program& program, const Target& target, const expr::Values& values);

}  // namespace precast

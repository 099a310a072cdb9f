// Predicts which variant a call takes and which status it returns. It needs no built library.
#pragma once

#include <string>
#include <vector>

#include "expr/evaluate.hpp"
#include "program/program.hpp"

namespace precast {

// Whether the call takes one variant, and why.
struct VariantDecision {
  enum class Kind { taken, refused, invalid, not_reached };

  const Variant* variant;
  Kind kind;
  std::string reason{};
  Strings grids{};  // one for each launch, if the variant is taken
};

struct CallPrediction {
  int status;                              // as the entry point would return
  std::vector<VariantDecision> decisions;  // one for each variant, in order
};

// Throws Error if the prediction depends on a variable that has no value.
CallPrediction predict_call(const Program& program, const Target& target,
                            const expr::Values& values);

}  // namespace precast

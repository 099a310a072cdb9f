// The ways to call an entry point that need code of their own: each row of `specialize`, with each
// optional pointer given or left out. Exactly one case fits a call, or none.
#pragma once

#include <vector>

#include "manifest/entry_points.hpp"

namespace precast::languages {

struct Case {
  Strings labels;  // "B=2", "bias=None"
  Exprs guard;
  expr::Scope scope;  // the parameters, as far as the case fixes them, device facts and types
};

std::vector<Case> list_cases(const manifest::EntryPoint& entry);

}  // namespace precast::languages

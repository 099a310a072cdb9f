// A case is a kind of call that needs its own code: one row of `specialize`, with each optional
// pointer given or left out. A call matches at most one case.
#pragma once

#include <vector>

#include "manifest/entry_points.hpp"

namespace precast::languages {

struct Case {
  Strings labels;  // "B=2", "bias=None"
  Exprs guard;
  // Holds the device facts, the types and the parameters. A parameter that the case fixes is a
  // literal.
  expr::Scope scope;
};

std::vector<Case> list_cases(const manifest::EntryPoint& entry);

}  // namespace precast::languages

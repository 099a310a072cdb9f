// Finds values that make conditions hold, by halving the variables' ranges and pruning the halves.
#pragma once

#include "expr/evaluate.hpp"

namespace precast::expr {

struct Search {
  // `undecided`: the search ran out of time. `untried`: floats and pointers are tried at only a few
  // values each, and none of those would do.
  enum class Outcome { found, impossible, undecided, untried };

  Outcome outcome;
  Values values{};

  [[nodiscard]] bool has_found() const { return outcome == Outcome::found; }
};

// `start` has a value for every variable. Those that are not in the way keep it.
Search find_values(const Exprs& conditions, const Values& start);

// Whether the condition is true, without a fault.
bool holds_at(const Expr& condition, const Values& values);

}  // namespace precast::expr

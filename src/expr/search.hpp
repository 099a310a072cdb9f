// Finds values that make conditions true, by bisecting the variables' ranges and pruning the
// halves.
#pragma once

#include "expr/evaluate.hpp"

namespace precast::expr {

struct Search {
  // `undecided` means that the search used up its budget. `untried` means that it found nothing,
  // but tried only a few values for each float and pointer.
  enum class Status { found, impossible, undecided, untried };

  Status status;
  Values values{};

  [[nodiscard]] bool has_found() const { return status == Status::found; }
};

// `start` must have a value for every variable. A variable keeps that value unless it is connected
// to a condition that fails there.
Search find_values(const Exprs& conditions, const Values& start);

// Returns whether the condition is true and does not fault.
bool holds_at(const Expr& condition, const Values& values);

}  // namespace precast::expr

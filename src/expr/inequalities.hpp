// Proves that comparisons of integers contradict each other, as `a < b`, `b < c` and `c < a` do.
//
// Each comparison is rewritten as `polynomial >= 0`. A quotient, a minimum or a similar operation
// becomes a new unknown, with the inequalities that define it. Every product of unknowns is then
// treated as one more unknown, and Fourier-Motzkin elimination removes the unknowns one by one.
#pragma once

#include "expr/knowledge.hpp"

namespace precast::expr {

// Returns true only if no integers satisfy the claims. `knowledge` must have been made from the
// same claims.
bool are_contradictory(const std::vector<Claim>& simple_claims, const Knowledge& knowledge);

}  // namespace precast::expr

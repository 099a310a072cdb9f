// Proves that comparisons of integers contradict each other, as `a < b`, `b < c` and `c < a` do.
//
// Each becomes a polynomial that is not negative. A quotient, a minimum and the like become new
// unknowns, with the inequalities that define them. Every product of unknowns is then treated as
// one more unknown, and Fourier-Motzkin elimination removes them one by one.
#pragma once

#include "expr/knowledge.hpp"

namespace precast::expr {

// True only if no integers meet the claims. `knowledge` must have been made from the same claims.
bool are_contradictory(const std::vector<Claim>& simple_claims, const Knowledge& knowledge);

}  // namespace precast::expr

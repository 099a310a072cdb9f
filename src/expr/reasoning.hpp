// Reasons about expressions without knowing the values of their variables.
//
// The reasoning is sound but incomplete: it knows intervals, divisibility and propositional logic.
// It decides only what is worth building and warning about. No result depends on it, because every
// guard is checked again at run time.
#pragma once

#include <optional>
#include <vector>

#include "expr/intervals.hpp"

namespace precast::expr {

// Returns false only if it can prove that the conditions are never all true.
bool can_hold(const Exprs& conditions);

// Returns a range that contains the integer `e` whenever the conditions are true.
Range range_under(const Expr& e, const Exprs& conditions);

// Returns `not condition`. A comparison of integers is flipped instead: `n < 4` gives `n >= 4`.
Expr negation(const Expr& condition);

// Returns every value that `e` may have when the conditions are true, or nothing if there are more
// than `limit`. It assumes that `next_pow2` is positive, as a block size is.
std::optional<std::vector<int64_t>> possible_values(const Expr& e, const Exprs& conditions,
                                                    size_t limit);

}  // namespace precast::expr

// What can be told about expressions without their values.
//
// The reasoning is sound but incomplete: it knows intervals, divisibility and propositional logic.
// It decides what is worth building and warning about. No result rests on it, because the guards
// that it reasons about are all checked again at run time.
#pragma once

#include <optional>
#include <vector>

#include "expr/intervals.hpp"

namespace precast::expr {

// False only if the conditions are proved never to hold together.
bool can_hold(const Exprs& conditions);

// A range that holds the integer `e` wherever the conditions hold.
Range range_under(const Expr& e, const Exprs& conditions);

// `not condition`, as `n >= 4` where it was `n < 4`.
Expr negation(const Expr& condition);

// Every value that `e` may have where the conditions hold, if there are no more than `limit`.
// `next_pow2` is taken to be positive, as a block size is.
std::optional<std::vector<int64_t>> possible_values(const Expr& e, const Exprs& conditions,
                                                    size_t limit);

}  // namespace precast::expr

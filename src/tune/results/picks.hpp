// Chooses from the measurements which settings to build, and the sizes that each one is used for.
#pragma once

#include "expr/syntax.hpp"
#include "tune/results/results.hpp"

namespace precast::tune {

// A range for each size: greater than the first number, and at most the second. A size that is not
// named may have any value.
using Box = std::map<std::string, std::pair<int64_t, int64_t>>;

struct Pick {
  std::map<std::string, const Candidate*> by_launch;
  std::vector<Box> boxes{};
  std::vector<Sizes> measured_at{};

  // True for the sizes in any of the boxes. A size that is not in the scope is ignored.
  [[nodiscard]] expr::Expr condition(const expr::Scope& scope) const;
};

// Returns the fewest picks that stay within 3% of the best time at each measured size, and within
// an estimated 10% between them. Every call is in the boxes of exactly one. They point into
// `results`.
std::vector<Pick> pick_settings(const Results& results, const std::string& entry,
                                std::string_view target);

}  // namespace precast::tune

// Turns measurements into the few settings that ship, and the sizes that each one serves.
#pragma once

#include "expr/syntax.hpp"
#include "tune/results/results.hpp"

namespace precast::tune {

// Above the first number, and up to the second. What it does not name is free.
using Box = std::map<std::string, std::pair<int64_t, int64_t>>;

struct Pick {
  std::map<std::string, const Candidate*> by_launch;
  std::vector<Box> boxes{};
  std::vector<Sizes> measured_at{};

  // A size that the scope lacks is left free.
  [[nodiscard]] expr::Expr condition(const expr::Scope& scope) const;
};

// The fewest that stay within 3% of the best at each measured size, and within an estimated 10%
// between them. Every call lies in the boxes of exactly one. They point into `results`.
std::vector<Pick> pick_settings(const Results& results, const std::string& entry,
                                std::string_view target);

}  // namespace precast::tune

// Estimates each candidate's time at the measured sizes, and at sizes between them.
//
// A launch lasts as long as its busiest multiprocessor is working. So between two sizes, the time
// is interpolated by the number of waves of thread blocks, and not by the size itself.
#pragma once

#include <limits>

#include "tune/results/results.hpp"

namespace precast::tune {

constexpr double never = std::numeric_limits<double>::infinity();

struct Point {
  Sizes sizes;
  bool is_measured;
};

struct CandidateCosts {
  const Candidate* candidate;
  std::vector<double> costs;  // by point; `never` if it does not run, 0 if nothing is launched
};

struct Estimates {
  std::vector<Point> points{};
  std::map<std::string, std::vector<CandidateCosts>> by_launch{};
};

// The sites must be of one entry point and target. If several GPUs were measured, a time is their
// geometric mean.
Estimates estimate(const std::vector<const Site*>& sites);

}  // namespace precast::tune

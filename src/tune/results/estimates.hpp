// What each candidate costs at the measured sizes, and at sizes between them.
//
// A launch lasts as long as its busiest multiprocessor, so between two sizes its time is taken to
// grow with its waves of blocks, not with the size itself.
#pragma once

#include <limits>

#include "tune/results/results.hpp"

namespace precast::tune {

constexpr double never = std::numeric_limits<double>::infinity();

struct Point {
  Sizes sizes;
  bool is_measured;
};

struct Contender {
  const Candidate* candidate;
  std::vector<double> costs;  // by point; `never` if it does not run, 0 if nothing is launched
};

struct Estimates {
  std::vector<Point> points{};
  std::map<std::string, std::vector<Contender>> by_launch{};
};

// Of one entry point and target. Where several GPUs were measured, each counts alike.
Estimates estimate(const std::vector<const Site*>& sites);

}  // namespace precast::tune

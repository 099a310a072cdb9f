// The test of one entry point on one target: its plan, what came of each case, and the report.
#pragma once

#include "build/outcomes.hpp"
#include "build/project.hpp"
#include "check/cases.hpp"

namespace precast::check {

struct Trial {
  std::string symbol;
  const Target* target;
  Subject subject;
  Json request{};  // that lacks only its cases
  Plan plan{};
  std::vector<Json> results{};  // by case

  // Adds a row for the entry point, and one for each variant that was not reached. Returns the
  // same as data.
  Json report(const build::Project& project, build::Outcomes& outcomes) const;
};

}  // namespace precast::check

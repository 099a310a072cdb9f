// The test of one entry point on one target: its cases, their results, and the report.
#pragma once

#include "build/outcomes.hpp"
#include "build/project.hpp"
#include "check/cases.hpp"
#include "messages/check.hpp"
#include "messages/worker.hpp"

namespace precast::check {

struct CaseReport {
  std::string call;
  std::string variant;
  bool is_skipped = false;
  std::optional<std::string> failure{};
};

struct VariantReport {
  std::string name;
  std::optional<std::string> obstacle{};  // why no case has reached it
};

struct EntryReport {
  std::string manifest;
  std::string symbol;
  const Target* target;
  std::vector<CaseReport> cases;
  std::vector<VariantReport> variants;
};

struct EntryTest {
  std::string symbol;
  const Target* target;
  BuiltEntry built;
  messages::check::RunCases request{};  // without its cases
  messages::worker::Setup setup{};
  Plan plan{};
  std::vector<messages::check::CaseResult> results{};  // for each case of the plan

  // Also adds an outcome for the entry point, and outcomes for the variants that were not reached.
  EntryReport report(const build::Project& project, build::Outcomes& outcomes) const;
};

}  // namespace precast::check

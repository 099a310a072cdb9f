// Turns a manifest's tables into Programs, each by the front end that it needs.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "manifest/manifest.hpp"
#include "worker/jobs.hpp"

namespace precast::frontend {

struct Request {
  const manifest::Manifest* manifest;
  fs::path project;
  bool has_all_targets = true;  // false if the command line chose among them
};

struct Result {
  std::vector<Program> programs;
  Diagnostics diagnostics;                                 // one table's failure hides no other's
  std::set<std::pair<std::string, const Target*>> failed;  // by program name
};

Result build_programs(const Request& request, worker::JobRunner& runner);

}  // namespace precast::frontend

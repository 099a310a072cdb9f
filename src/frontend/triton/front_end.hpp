// Turns a manifest's Triton kernels into Programs.
//
//   bind the manifest's values -> describe (workers) -> check names -> draft -> compile (workers)
//   -> verify -> assemble
#pragma once

#include <set>
#include <string>
#include <vector>

#include "manifest/manifest.hpp"
#include "worker/jobs.hpp"

namespace precast::frontend::triton {

struct Request {
  const manifest::Manifest* manifest;
  fs::path project;
  bool has_all_targets = true;  // false if the command line chose among them
};

struct Result {
  std::vector<Program> programs;
  Diagnostics diagnostics;                                 // one kernel's failure hides no other's
  std::set<std::pair<std::string, const Target*>> failed;  // by program name
};

Result build_programs(const Request& request, worker::JobRunner& runner);

// The names of a kernel's parameters, in order. Throws Error.
Strings parameter_names(const manifest::Reference& source, const Target& target,
                        const fs::path& project, worker::JobRunner& runner);

}  // namespace precast::frontend::triton

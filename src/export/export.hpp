// The input and the output of the kernel exporter and the function exporter.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "expr/evaluate.hpp"
#include "languages/language.hpp"
#include "manifest/manifest.hpp"
#include "tune/results/picks.hpp"
#include "worker/jobs.hpp"

namespace precast::exporter {

using languages::CallArgument;
using languages::Case;
using languages::KernelCall;

// Says whether a target's code may assume that the library's other targets are present, and serve
// the chips that they suit better.
enum class Pairing { all_targets_together, each_target_alone };

struct Request {
  const manifest::Manifest* manifest;
  fs::path project;
  bool has_all_targets = true;  // false if the command line chose among them
  Pairing pairing = Pairing::all_targets_together;
  const tune::Results* tuning = nullptr;
  // If this is not empty, only the variants that these calls take need to be compiled.
  std::vector<expr::Values> only_calls{};

  [[nodiscard]] std::vector<tune::Pick> picks_for(const std::string& entry,
                                                  const Target& target) const {
    return tuning != nullptr ? tune::pick_settings(*tuning, entry, target.name)
                             : std::vector<tune::Pick>{};
  }
  [[nodiscard]] bool wants(const Exprs& conditions) const;

  // Returns the least shared memory of any device that would run this target's code, in a library
  // with the targets `built`.
  [[nodiscard]] uint32_t least_shared(const Target& target, const Targets& built) const {
    return least_shared_bytes(target,
                              pairing == Pairing::each_target_alone ? Targets{&target} : built);
  }
};

struct Result {
  std::vector<Program> programs;
  std::vector<Model> models;
  // Holds the errors of every table, so that one failure does not hide another.
  Diagnostics diagnostics;
  std::set<std::pair<std::string, const Target*>> failed;  // by program name
  std::map<std::string, Error> first_errors;

  // Runs `work`. If it throws an Error, records that for the program and returns false.
  template <typename Work>
  bool attempt(const Program& program, const Work& work) {
    return diagnostics.attempt([&] {
      try {
        work();
      } catch (const Error& error) {
        first_errors.emplace(program.name, error);
        throw;
      }
    });
  }
};

}  // namespace precast::exporter

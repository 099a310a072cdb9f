// What the exporters of kernels and of functions are asked, and what they give back.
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

// Whether a target's code may count on the others being there to serve the chips that they suit.
enum class Pairing { all_targets_together, each_target_alone };

struct Request {
  const manifest::Manifest* manifest;
  fs::path project;
  bool has_all_targets = true;  // false if the command line chose among them
  Pairing pairing = Pairing::all_targets_together;
  const tune::Results* tuning = nullptr;
  // If there are any, what none of these calls takes need not be compiled.
  std::vector<expr::Values> only_calls{};

  [[nodiscard]] std::vector<tune::Pick> picks_for(const std::string& entry,
                                                  const Target& target) const {
    return tuning != nullptr ? tune::pick_settings(*tuning, entry, target.name)
                             : std::vector<tune::Pick>{};
  }
  [[nodiscard]] bool wants(const Exprs& conditions) const;

  // The least that any device has which would run this target's code, of those `built`.
  [[nodiscard]] uint32_t least_shared(const Target& target, const Targets& built) const {
    return least_shared_bytes(target,
                              pairing == Pairing::each_target_alone ? Targets{&target} : built);
  }
};

struct Result {
  std::vector<Program> programs;
  Diagnostics diagnostics;                                 // one table's failure hides no other's
  std::set<std::pair<std::string, const Target*>> failed;  // by program name
  std::map<std::string, Error> first_errors;

  // Returns false, and keeps the Error as that program's, if `work` throws one.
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

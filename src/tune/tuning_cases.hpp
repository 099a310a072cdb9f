// A tuning case is one call of an entry point, with the candidates for each launch that it makes.
#pragma once

#include "build/session.hpp"
#include "expr/evaluate.hpp"
#include "manifest/entry_points.hpp"
#include "messages/check.hpp"

namespace precast::tune {

struct CompiledCandidate {
  Json setting;
  Variant variant{};      // its temporaries are scratch memory that no other launch uses
  std::string dropped{};  // why it cannot run
};

// The alternatives for one launch. Each also has the fills and copies that come before the launch.
struct LaunchCandidates {
  // The launch's name in the tuning file, or nothing if there is nothing to choose.
  std::optional<std::string> site;
  std::vector<CompiledCandidate> candidates{};
};

struct TuningCase {
  const manifest::EntryPoint* entry;
  const Target* target;
  const manifest::Example* example;
  expr::Values values;  // with aligned pointers, and the facts of the target's typical card
  messages::check::Samples inputs{};  // each pointer's size, and a file of values for it
  std::vector<Temporary> temporaries{};
  std::vector<LaunchCandidates> launches{};
};

// The example's values, with defaults for the parameters that it may leave out. A reading of a host
// array that it leaves out has no value until the inputs are made. Throws Error.
expr::Values values_of(const manifest::Example& example, const Program& program,
                       const Target& target);

// These fill in the `launches` of cases that all have the same entry point and target. They throw
// Error.
void compile_kernel_candidates(std::vector<TuningCase*>& cases, const build::Project& project,
                               worker::JobRunner& runner);
void compile_function_candidates(std::vector<TuningCase*>& cases, const build::Project& project,
                                 worker::JobRunner& runner);

}  // namespace precast::tune

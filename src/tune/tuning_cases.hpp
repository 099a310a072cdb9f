// What `precast tune` compares: for one call of an entry point, the ways to run each of its
// launches.
#pragma once

#include "build/session.hpp"
#include "expr/evaluate.hpp"
#include "manifest/entry_points.hpp"

namespace precast::tune {

struct Entrant {
  Json setting;
  Variant variant{};      // its temporaries are its own scratch
  std::string dropped{};  // why it cannot run
};

struct Stage {
  std::optional<std::string> launch;  // as the tuning file names it; nothing if there is no choice
  std::vector<Entrant> entrants{};
};

struct Contest {
  const manifest::EntryPoint* entry;
  const Target* target;
  const manifest::Example* example;
  expr::Values values;  // with aligned pointers, and the facts of the target's typical card
  Json inputs{};        // each pointer's size, and a file of values for it
  std::vector<Temporary> temporaries{};
  std::vector<Stage> stages{};
};

// The example's values, and ordinary ones for what it may leave open. Throws Error.
expr::Values values_of(const manifest::Example& example, const Program& program,
                       const Target& target);

// These compile the entrants. The contests are of one entry point and target. They throw Error.
void enter_kernel(std::vector<Contest*>& contests, const build::Project& project,
                  worker::JobRunner& runner);
void enter_function(std::vector<Contest*>& contests, const build::Project& project,
                    worker::JobRunner& runner);

}  // namespace precast::tune

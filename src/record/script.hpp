// Runs the user's command with the watcher in each of its Python processes, and reads their events.
#pragma once

#include "base/files.hpp"
#include "record/calls.hpp"

namespace precast::record {

struct Watched {
  bool is_found = false;
  std::string import_folder{};
  std::optional<messages::Problem> problem{};
  Calls calls{};
};

struct Recording {
  std::vector<Watched> functions;  // as in the Watch
  std::vector<Diagnostic> notices{};
  std::optional<messages::check::Gpu> gpu{};
  int status = 0;  // of the command
};

// What the command prints goes to standard error. Ctrl-C stops the command, and keeps its calls.
// The files that constants and classes are in become relative to `project`.
Recording run_script(const Strings& command, const messages::record::Watch& watch,
                     const fs::path& project);

}  // namespace precast::record

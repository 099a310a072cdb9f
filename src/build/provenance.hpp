// Collects the sources, packages and compilers that a lock records for a library.
#pragma once

#include "build/session.hpp"
#include "lock/lock.hpp"

namespace precast::build {

struct ChangedMeanwhile : Error {
  ChangedMeanwhile()
      : Error(
            failure("a source changed while it was being compiled",
                    "run `precast vendor` again; a kernel must not change a file that it reads")) {}
};

class Provenance {
 public:
  // `root` is the folder of the lock.
  explicit Provenance(fs::path root) : root_(std::move(root)), common_folder_(root_) {}

  // Call it after the session has compiled the library. Throws ChangedMeanwhile.
  void add(const Project& project, Session& session, const Library& library);
  // Sets all but the names, the declarations and the artifacts. Throws Error.
  void record_in(lock::Lock& lock) const;
  // A warning, if the kernels depend on something that a lock cannot name.
  [[nodiscard]] std::optional<Diagnostic> unlocked_inputs() const;

 private:
  struct Source {
    std::string state;         // as the lock has it; empty if the path is absent
    bool is_relative = false;  // it may move with the project
  };

  void widen_to(const fs::path& path);
  void add_sources(Session& session);
  // Its path from the root, if it belongs to the project.
  [[nodiscard]] std::optional<std::string> path_in_lock(const cache::Input& input) const;

  fs::path root_;
  fs::path common_folder_;  // of the root, and of all that the declarations name
  std::map<cache::Input, Source> sources_;
  std::map<std::string, Targets> generators_;
  Targets targets_;
  bool has_line_info_ = false;
};

}  // namespace precast::build

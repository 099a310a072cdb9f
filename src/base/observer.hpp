// Finds out what a command asks of the file system, through the library in src/observer.
#pragma once

#include <set>

#include "base/process.hpp"

namespace precast {

// Absolute paths, with every `..` that the command wrote.
struct Observations {
  std::set<std::string> opened;
  std::set<std::string> absent;
};

class Observer {
 public:
  explicit Observer(fs::path log);

  // Empties the log, and makes the command and its children write to it.
  void attach_to(Command& command) const;
  // Throws Error if the log is not whole.
  [[nodiscard]] Observations read() const;

 private:
  fs::path log_;
  fs::path library_;
  FileDescriptor library_file_;
};

}  // namespace precast

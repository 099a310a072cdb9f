#include "base/observer.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/installation.hpp"
#include "base/paths.hpp"

namespace precast {

Observer::Observer(fs::path log)
    : log_(std::move(log)), library_(resource_folder("observer") / "libprecast-observer.so") {
  // These separate the entries of LD_PRELOAD, and nothing escapes them.
  if (library_.native().find_first_of(" :") == std::string::npos) return;
  library_file_ = FileDescriptor(open(library_.c_str(), O_RDONLY | O_CLOEXEC));
  library_ = fmt::format("/proc/{}/fd/{}", getpid(), library_file_.get());
}

void Observer::attach_to(Command& command) const {
  write_file(log_, "");
  command.environment["PRECAST_OBSERVER_LOG"] = log_;
  command.environment["LD_PRELOAD"] =
      trim(environment_variable("LD_PRELOAD") + " " + library_.string());
}

Observations Observer::read() const {
  const std::optional<std::string> text = try_read_file(log_);
  if (!text) {
    throw machine_lacks("the list of files that a compiler read could not be written",
                        "make room in TMPDIR, and run it again");
  }
  Observations seen;
  for (const std::string& entry : split(*text, '\0')) {
    if (entry.starts_with('r')) seen.opened.insert(without_dots(entry.substr(1)));
    if (entry.starts_with('a')) seen.absent.insert(without_dots(entry.substr(1)));
  }
  return seen;
}

}  // namespace precast

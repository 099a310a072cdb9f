#include "base/console.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/strings.hpp"

namespace precast {

Console::Console()
    : is_terminal_(isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb"),
      use_color_(is_terminal_ && environment_variable("NO_COLOR").empty()) {}

Console::~Console() { clear_progress(); }

void Console::show_progress(size_t done, size_t total, const std::string& activity) {
  if (!is_terminal_) return;
  winsize size{};
  const bool knows_width = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  const size_t width = knows_width ? size.ws_col : 80;
  const std::string line = fmt::format("[{}/{}] {}", done, total, activity);
  write_all(STDERR_FILENO, "\r" + line.substr(0, width - 1) + "\x1b[K");
  is_showing_progress_ = true;
}

void Console::clear_progress() {
  if (std::exchange(is_showing_progress_, false)) write_all(STDERR_FILENO, "\r\x1b[K");
}

void Console::say(const std::string& line) {
  clear_progress();
  write_all(STDERR_FILENO, line + "\n");
}

void Console::report(const Diagnostic& diagnostic) {
  clear_progress();
  write_all(STDERR_FILENO, render(diagnostic, use_color_));
}

}  // namespace precast

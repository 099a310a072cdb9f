// Standard error: messages, and a line of progress that only a terminal sees.
#pragma once

#include <string>

#include "base/error.hpp"

namespace precast {

class Console {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  void show_progress(size_t done, size_t total, const std::string& activity);
  void clear_progress();
  void say(const std::string& line);
  void report(const Diagnostic& diagnostic);

 private:
  bool is_terminal_;
  bool use_color_;
  bool is_showing_progress_ = false;
};

}  // namespace precast

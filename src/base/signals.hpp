// Ctrl-C and SIGTERM unwind the stack, so that children are stopped and temporary files removed.
#pragma once

#include <exception>

namespace precast {

struct Interrupted : std::exception {
  explicit Interrupted(int signal_number) : number(signal_number) {}
  int number;
};

void catch_termination_signals();
// Call after each wait.
void throw_if_interrupted();
// For a caller that has caught Interrupted, and goes on.
void forget_interruption();
// Ends the process by that signal, so that a calling shell or make stops too.
[[noreturn]] void die_of(const Interrupted& interruption);

}  // namespace precast

#include "base/signals.hpp"

#include <csignal>
#include <cstdlib>
#include <initializer_list>

namespace precast {
namespace {

volatile std::sig_atomic_t pending_signal = 0;

}  // namespace

void catch_termination_signals() {
  struct sigaction action{};
  action.sa_handler = [](int number) { pending_signal = number; };
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited{};
    sigaction(number, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaction(number, &action, nullptr);  // as under nohup
  }
}

void throw_if_interrupted() {
  if (pending_signal != 0) throw Interrupted(pending_signal);
}

void forget_interruption() { pending_signal = 0; }

void die_of(const Interrupted& interruption) {
  (void)std::signal(interruption.number, SIG_DFL);
  (void)std::raise(interruption.number);
  std::_Exit(128 + interruption.number);
}

}  // namespace precast

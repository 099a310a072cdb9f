// A command's side of the daemon.
#pragma once

#include "base/console.hpp"
#include "messages/daemon.hpp"
#include "worker/connection.hpp"
#include "worker/daemon_server.hpp"
#include "worker/executor.hpp"

namespace precast::worker::daemon {

// With no daemon it answers nothing. If the daemon fails, it warns once and answers no more.
class Client : public Executor {
 public:
  Client(Settings settings, Console& console) : settings_(std::move(settings)), console_(console) {}

  void run(const Requests& requests, const Receiver& receive) override;

 private:
  messages::worker::Finished next_reply(size_t request_count);
  void give_up(const Error& error);

  Settings settings_;
  Console& console_;
  std::optional<Connection> connection_;
  bool has_tried_ = false;
};

// Nothing if none runs. Throws Error if one does not answer.
std::optional<messages::daemon::Status> status();

struct Started {
  messages::daemon::Status status;
  bool was_running = false;
};
// A daemon of another build is stopped first.
Started start(const Limits& limits);
// Returns whether one was running. It waits until the daemon and its workers have exited.
bool stop();

}  // namespace precast::worker::daemon

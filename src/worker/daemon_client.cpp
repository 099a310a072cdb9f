#include "worker/daemon_client.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "base/leftovers.hpp"
#include "worker/interpreter.hpp"

namespace precast::worker::daemon {
namespace {

constexpr double silence_seconds = 5;

struct Daemon {
  Connection connection;
  pid_t process;
};

std::optional<Daemon> connect_to_daemon() {
  const std::optional<Address> address = Address::open(false);
  std::optional<FileDescriptor> socket = address ? address->connect() : std::nullopt;
  if (!socket) return std::nullopt;
  const std::optional<pid_t> process = trusted_peer(*socket);
  if (!process) throw machine_lacks("another user listens at the daemon's socket");
  return Daemon{Connection(std::move(*socket)), *process};
}

// Nothing once the daemon has closed the connection.
std::optional<Json> await(Connection& connection) {
  for (const Stopwatch silence; true; wait_for({connection.wait()})) {
    std::optional<Json> message = connection.receive();
    if (message || connection.is_closed()) return message;
    if (silence.seconds() > silence_seconds)
      throw machine_lacks("the daemon does not answer", "`precast daemon stop` ends it");
  }
}

[[noreturn]] void become_daemon(Address& address, const FileDescriptor& listener,
                                const Limits& limits) {
  try {
    // The daemon leaves the working folder, so these must not stay relative.
    setenv("PRECAST_PYTHON", find_python().c_str(), 1);
    setenv("TMPDIR", folder_for_temporaries().c_str(), 1);
    detach_keeping(listener.get());
    address.reopen();
    listen(listener.get(), SOMAXCONN);  // again, so that clients see this process as their peer
    serve(address, listener, limits);
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

void Client::give_up(const Error& error) {
  connection_.reset();
  console_.report({.message = fmt::format("going on without the daemon: {}", error.what()),
                   .hint = error.diagnostics().front().hint,
                   .is_warning = true});
}

messages::worker::Finished Client::next_reply(size_t request_count) {
  while (connection_) {
    const std::optional<Json> message = await(*connection_);
    if (!message) break;
    auto event = messages::decode<messages::daemon::Event>(*message);
    if (const auto* refusal = std::get_if<messages::daemon::Refusal>(&event))
      throw failure("it reports " + refusal->reason);
    if (auto* finished = std::get_if<messages::worker::Finished>(&event)) {
      if (finished->index >= request_count) throw failure("it answers a job that was not sent");
      return std::move(*finished);
    }
  }
  throw failure("it has left");
}

void Client::run(const Requests& requests, const Receiver& receive) {
  try {
    if (!std::exchange(has_tried_, true)) {
      if (std::optional<Daemon> daemon = connect_to_daemon())
        connection_ = std::move(daemon->connection);
    }
    if (!connection_) return;
    messages::daemon::Batch batch{settings_.project,      settings_.python,
                                  settings_.most_workers, settings_.job_seconds,
                                  worker_environment(),   {}};
    for (const Request* request : requests) batch.requests.push_back(*request);
    connection_->send(messages::daemon::Command{"run", tool_signature(), messages::encode(batch)});
  } catch (const Error& error) {
    return give_up(error);
  }
  for (size_t answered = 0; answered < requests.size(); ++answered) {
    messages::worker::Finished finished{};
    try {
      finished = next_reply(requests.size());
    } catch (const Error& error) {
      return give_up(error);
    }
    receive(finished.index, std::move(finished.reply), std::move(finished.output));
  }
}

std::optional<messages::daemon::Status> status() {
  std::optional<Daemon> daemon = connect_to_daemon();
  if (!daemon) return std::nullopt;
  daemon->connection.send(messages::daemon::Command{"status"});
  const std::optional<Json> answer = await(daemon->connection);
  if (!answer) return std::nullopt;
  return messages::decode<messages::daemon::Status>(*answer);
}

Started start(const Limits& limits) {
  (void)find_python();
  if (const auto old = status(); old && old->tool != tool_signature()) stop();
  Address address = Address::open(true).value();  // NOLINT(*-optional-access): it was created
  (void)tool_signature();                         // of the program that the fork runs
  bool was_running = true;
  if (const std::optional<FileDescriptor> listener = address.listen()) {
    was_running = false;
    if (fork() == 0) become_daemon(address, *listener, limits);
  }
  const std::optional<messages::daemon::Status> report = status();
  if (!report) throw machine_lacks("the daemon could not start");
  return {*report, was_running};
}

bool stop() {
  std::optional<Daemon> daemon = connect_to_daemon();
  if (!daemon) return false;
  daemon->connection.send(messages::daemon::Command{"stop"});
  try {
    while (await(daemon->connection)) {
    }
  } catch (const Error&) {
    // Its janitor ends its workers. The id is 0 if it is in another container.
    if (daemon->process <= 0 || kill(daemon->process, SIGKILL) != 0) throw;
    while (await(daemon->connection)) {
    }
    (void)connect_to_daemon();  // which clears its socket
  }
  return true;
}

}  // namespace precast::worker::daemon

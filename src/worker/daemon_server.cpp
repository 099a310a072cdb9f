#include "worker/daemon_server.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <list>

#include "base/installation.hpp"
#include "messages/daemon.hpp"
#include "worker/interpreter.hpp"
#include "worker/pool.hpp"

namespace precast::worker::daemon {
namespace {

constexpr double stall_seconds = 5;
constexpr double heartbeat_seconds = 1;
constexpr size_t most_clients = 256;
constexpr size_t most_unsent_bytes = size_t{16} << 20U;

// The most recently used come first.
class IdleWorkers {
 public:
  explicit IdleWorkers(size_t most) : most_(most) {}

  std::unique_ptr<Worker> take(const std::string& kind) {
    const auto found = std::find_if(workers_.begin(), workers_.end(),
                                    [&](const auto& entry) { return entry.first == kind; });
    if (found == workers_.end()) return nullptr;
    std::unique_ptr<Worker> worker = std::move(found->second);
    workers_.erase(found);
    worker->renew();
    return worker;
  }

  void put(const std::string& kind, std::vector<std::unique_ptr<Worker>> workers) {
    const auto older = workers_.begin();
    for (std::unique_ptr<Worker>& worker : workers)
      workers_.emplace(older, kind, std::move(worker));
    while (workers_.size() > most_) workers_.pop_back();
  }

  [[nodiscard]] size_t size() const { return workers_.size(); }

 private:
  size_t most_;
  std::list<std::pair<std::string, std::unique_ptr<Worker>>> workers_;
};

// Workers of one kind are interchangeable. A project folder that was removed and created again
// counts as another folder.
std::string kind_of(const Settings& settings) {
  struct stat folder{};
  stat(settings.project.c_str(), &folder);
  return to_text({settings.project.string(), folder.st_dev, folder.st_ino,
                  messages::encode(settings.python), settings.environment.value_or(Environment{})});
}

// A command that is connected.
struct Peer {
  Connection connection;
  Stopwatch since_heartbeat{};
  std::string kind{};
  std::vector<Request> requests{};
  std::unique_ptr<Pool> pool{};  // from its first batch on

  [[nodiscard]] bool is_keeping_up() const { return connection.unsent_bytes() < most_unsent_bytes; }
};

class Server {
 public:
  Server(const Address& address, const FileDescriptor& listener, const Limits& limits)
      : address_(address),
        listener_(listener),
        limits_(limits),
        idle_workers_(limits.most_workers) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): its formats are checked when it is compiled
  ~Server() { address_.remove_if_ours(); }

  void run() {
    while (!is_stopping_ && address_.is_ours() && since_used_.seconds() < limits_.idle_seconds) {
      wait_for(waits());
      clients_.remove_if([&](Peer& client) {
        if (serve_client(client)) return false;
        if (client.pool) idle_workers_.put(client.kind, client.pool->give_up_idle_workers());
        return true;
      });
      admit();
    }
  }

 private:
  [[nodiscard]] std::vector<pollfd> waits() const {
    std::vector<pollfd> all{{listener_.get(), POLLIN, 0}};
    for (const Peer& client : clients_) {
      all.push_back(client.connection.wait());
      if (!client.pool || !client.is_keeping_up()) continue;
      for (const pollfd& wait : client.pool->waits()) all.push_back(wait);
    }
    return all;
  }

  void admit() {
    FileDescriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (trusted_peer(socket) && clients_.size() < most_clients)
      clients_.push_back({Connection(std::move(socket))});
  }

  // Returns false if the connection is to be closed.
  bool serve_client(Peer& client) try {
    while (std::optional<Json> message = client.connection.receive()) handle(client, *message);
    if (client.connection.is_closed()) return false;
    if (client.connection.stalled_seconds() > stall_seconds ||
        (!client.pool && client.since_heartbeat.seconds() > stall_seconds)) {
      throw failure("nothing more for 5 seconds");
    }
    if (!client.pool) return true;
    since_used_ = {};
    if (client.is_keeping_up()) pass_on_replies(client);
    return true;
  } catch (const Error& error) {
    client.connection.send(messages::daemon::Refusal{error.what()});
    return false;
  }

  void pass_on_replies(Peer& client) {
    client.pool->advance([&](size_t index, Reply reply, const std::string& output) {
      ++jobs_;
      client.connection.send(messages::worker::Finished{index, std::move(reply), output});
    });
    if (!client.pool->is_busy() || client.since_heartbeat.seconds() < heartbeat_seconds) return;
    client.connection.send(messages::daemon::Heartbeat{true});
    client.since_heartbeat = {};
  }

  void handle(Peer& client, const Json& message) {
    const auto command = messages::try_decode<messages::daemon::Command>(message);
    if (!command) throw failure("a message that the daemon does not understand");
    const std::string& action = command->action;
    is_stopping_ |= action == "stop";
    if (action == "status" || action == "stop") return client.connection.send(status());
    if (action != "run" || (client.pool && client.pool->is_busy()))
      throw failure("a message that the daemon does not expect");
    if (command->tool != tool_signature()) {
      is_stopping_ = true;
      throw failure("a request from another build of Precast, and has left");
    }
    begin_batch(client, messages::decode<messages::daemon::Batch>(command->batch));
  }

  void begin_batch(Peer& client, messages::daemon::Batch batch) {
    if (!client.pool) {
      const Settings settings{batch.project, batch.python,
                              std::clamp<size_t>(batch.most_workers, 1, 1024), batch.job_seconds,
                              batch.environment};
      client.kind = kind_of(settings);
      client.pool = std::make_unique<Pool>(
          settings, [this, kind = client.kind] { return idle_workers_.take(kind); });
    }
    client.requests = std::move(batch.requests);
    Requests requests;
    for (const Request& request : client.requests) requests.push_back(&request);
    client.pool->begin(std::move(requests));
  }

  [[nodiscard]] messages::daemon::Status status() const {
    const auto commands =
        std::ranges::count_if(clients_, [](const Peer& client) { return client.pool != nullptr; });
    return {.pid = getpid(),
            .socket = address_.path(),
            .python = python_or_empty(),
            .version = std::string(tool_version()),
            .tool = tool_signature(),
            .warm_workers = idle_workers_.size(),
            .most_workers = limits_.most_workers,
            .commands = static_cast<size_t>(commands),
            .jobs = jobs_,
            .idle_timeout = limits_.idle_seconds};
  }

  const Address& address_;
  const FileDescriptor& listener_;
  Limits limits_;
  std::list<Peer> clients_;
  // It is destroyed before `clients_`, so a client that says "stop" waits until the workers are
  // gone.
  IdleWorkers idle_workers_;
  Stopwatch since_used_;
  size_t jobs_ = 0;
  bool is_stopping_ = false;
};

}  // namespace

void serve(const Address& address, const FileDescriptor& listener, const Limits& limits) {
  Server(address, listener, limits).run();
}

}  // namespace precast::worker::daemon

#include "worker/pool.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/installation.hpp"
#include "base/process.hpp"
#include "base/signals.hpp"
#include "worker/frames.hpp"
#include "worker/interpreter.hpp"

namespace precast::worker {

class Pool::Worker {
 public:
  Worker(const Settings& settings, const fs::path& scratch) : python_(find_python()) {
    std::array<int, 2> ends{};
    fs::create_directories(scratch);
    const fs::path log_path = scratch / "output";
    const FileDescriptor log(
        open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600));
    if (log.get() < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw machine_lacks(fmt::format("cannot start a worker: {}", std::strerror(errno)));
    }
    channel_ = FileDescriptor(ends[0]);
    log_ = FileDescriptor(open(log_path.c_str(), O_RDONLY | O_CLOEXEC));
    // The seed fixes the order of sets, and so of autotune configurations made from one.
    const Command command{{python_, "-B", resource_folder("python") / "precast_worker.py"},
                          settings.project,
                          {{"PYTHONHASHSEED", "0"},
                           {"PYTHONPATH", python_identity().at("PYTHONPATH")},
                           {"TMPDIR", scratch}}};
    process_.emplace(command, log.get(), FileDescriptor(ends[1]).get());
    send(settings.python);
  }

  // A failure shows as the end of the stream, in `receive`.
  void send(const Json& message) {
    const std::string frame = encode_frame(message);
    for (std::string_view rest = frame; !rest.empty();) {
      const ssize_t count = ::send(channel_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      throw_if_interrupted();
      if (count < 0 && errno != EINTR) return;
      if (count > 0) rest.remove_prefix(static_cast<size_t>(count));
    }
  }

  // Call when the channel is readable.
  std::optional<Json> receive() {
    std::array<char, 65536> bytes{};
    const ssize_t count = read(channel_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) return std::nullopt;
    if (count <= 0) return bury();
    frames_.feed({bytes.data(), static_cast<size_t>(count)});
    std::optional<Json> message = frames_.next();
    if (message && !std::exchange(has_started_, true)) return frames_.next();  // its greeting
    return message;
  }

  std::string take_output() {
    std::string output;
    read_to_end(log_.get(), [&](std::string_view chunk) { output += chunk; });
    return output;
  }

  [[nodiscard]] int channel() const { return channel_.get(); }
  [[nodiscard]] bool is_alive() const { return process_.has_value(); }

 private:
  Json bury() {
    process_.reset();
    if (!has_started_) {
      throw machine_lacks(fmt::format("{} could not start a worker", python_.string()),
                          "set PRECAST_PYTHON to Python 3.10 or later, with Triton installed",
                          take_output());
    }
    return {{"error", {{"kind", "crash"}, {"message", "the Python worker died"}}}};
  }

  fs::path python_;
  FileDescriptor channel_;
  FileDescriptor log_;
  std::optional<Process> process_;
  FrameReader frames_;
  bool has_started_ = false;
};

// The requests that one worker has yet to start, and the one that it is serving.
struct Pool::Lane {
  size_t next = 0;
  size_t end = 0;
  std::optional<size_t> current{};

  [[nodiscard]] size_t remaining() const { return end - next; }
};

Pool::Pool(Settings settings) : settings_(std::move(settings)) {}

Pool::~Pool() = default;

void Pool::dispatch(std::vector<Lane>& lanes, const std::vector<const Json*>& requests) {
  for (size_t i = 0; i < lanes.size(); ++i) {
    Lane& lane = lanes[i];
    if (lane.current) continue;
    if (lane.remaining() == 0) {
      Lane& busiest = *std::max_element(
          lanes.begin(), lanes.end(),
          [](const Lane& a, const Lane& b) { return a.remaining() < b.remaining(); });
      if (busiest.remaining() == 0) continue;
      lane.end = busiest.end;
      lane.next = busiest.end -= (busiest.remaining() + 1) / 2;
    }
    if (!workers_[i] || !workers_[i]->is_alive()) {
      if (!scratch_) scratch_.emplace();
      workers_[i] = std::make_unique<Worker>(settings_, scratch_->path() / std::to_string(i));
    }
    lane.current = lane.next;
    workers_[i]->send(*requests[lane.next++]);
  }
}

void Pool::run(const std::vector<const Json*>& requests, const Receiver& receive) {
  std::vector<Lane> lanes(std::min(settings_.most_workers, requests.size()));
  for (size_t i = 0; i < lanes.size(); ++i) {
    lanes[i] = {i * requests.size() / lanes.size(), (i + 1) * requests.size() / lanes.size()};
  }
  workers_.resize(std::max(workers_.size(), lanes.size()));

  for (size_t answered = 0; answered < requests.size();) {
    dispatch(lanes, requests);
    std::vector<pollfd> waits;
    for (size_t i = 0; i < lanes.size(); ++i) {
      waits.push_back({lanes[i].current ? workers_[i]->channel() : -1, POLLIN, 0});
    }
    // The time limit catches a signal that arrives just before the wait.
    constexpr int wait_milliseconds = 500;
    poll(waits.data(), waits.size(), wait_milliseconds);
    throw_if_interrupted();
    for (size_t i = 0; i < lanes.size(); ++i) {
      std::optional<Json> reply = waits[i].revents != 0 ? workers_[i]->receive() : std::nullopt;
      if (!reply) continue;
      ++answered;
      receive(std::exchange(lanes[i].current, {}).value_or(0), std::move(*reply),
              workers_[i]->take_output());
    }
  }
}

Json Pool::ask(const Json& request) {
  Json answer;
  run({&request}, [&](size_t /*index*/, Json reply, const std::string& /*output*/) {
    answer = std::move(reply);
  });
  return answer;
}

Settings plain_settings() {
  return {fs::current_path(), {{"path", Json::array()}, {"env", Json::object()}}};
}

Json ask_interpreter(const Json& request) {
  Json answer = Pool(plain_settings()).ask(request);
  if (answer.contains("error")) throw machine_lacks(answer["error"].at("message"));
  return answer;
}

}  // namespace precast::worker

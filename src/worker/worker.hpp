// One Python worker, which serves one request at a time. Nothing here waits.
#pragma once

#include "base/process.hpp"
#include "worker/connection.hpp"
#include "worker/executor.hpp"

namespace precast::worker {

class Worker {
 public:
  explicit Worker(Settings settings);

  // The request must stay alive until it is answered.
  void give(const Request& request);
  // A job that crashes, or takes longer than `seconds`, gives a reply that says so. Throws Error
  // only if Python cannot start.
  std::optional<Reply> collect(double seconds);
  std::string take_output();
  // Prepares an idle worker for another command. It forgets all user code, and it restarts if a
  // file that it has read has changed.
  void renew();

  [[nodiscard]] pollfd wait() const { return running_->channel.wait(); }
  [[nodiscard]] bool is_idle() const { return running_ && request_ == nullptr; }

 private:
  struct Running {
    Running(const Command& command, const fs::path& log_path,
            std::pair<FileDescriptor, FileDescriptor> ends);

    FileDescriptor log;
    Connection channel;
    Process process;
  };
  enum class State { starting, renewing, ready };

  void start();
  std::optional<Reply> poll_for_reply(double seconds);

  Settings settings_;
  TemporaryFolder scratch_;
  std::unique_ptr<Running> running_;  // after `scratch_`, so that it dies first
  State state_ = State::starting;
  const Request* request_ = nullptr;
  Stopwatch since_given_;
  size_t output_taken_ = 0;
};

}  // namespace precast::worker

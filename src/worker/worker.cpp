#include "worker/worker.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "base/installation.hpp"
#include "worker/interpreter.hpp"

namespace precast::worker {
namespace {

constexpr std::string_view log_name = "output";

FileDescriptor create_log(const fs::path& path) {
  FileDescriptor log(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (log.get() < 0) throw file_error("write", path, errno);
  return log;
}

Reply checked_reply(const Json& message) try {
  return messages::decode<Reply>(message);
} catch (const Error& error) {
  return crash_reply(fmt::format("the Python worker's reply is wrong: {}", error.what()),
                     error.diagnostics().front().hint);
}

}  // namespace

Worker::Running::Running(const Command& command, const fs::path& log_path,
                         std::pair<FileDescriptor, FileDescriptor> ends)
    : log(create_log(log_path)),
      channel(std::move(ends.first)),
      process(command, log.get(), ends.second.get()) {}

Worker::Worker(Settings settings) : settings_(std::move(settings)) {}

void Worker::start() {
  running_.reset();
  Command command{{find_python(), "-B", resource_folder("python") / "precast_worker.py"},
                  settings_.project,
                  settings_.environment.value_or(worker_environment())};
  for (const auto& [name, value] : worker_environment()) command.unset.push_back(name);
  // The seed fixes the order of sets, and so of autotune configurations made from one.
  command.environment["PYTHONHASHSEED"] = "0";
  command.environment["TMPDIR"] = scratch_.path();
  running_ = std::make_unique<Running>(command, scratch_.path() / log_name, make_socket_pair());
  state_ = State::starting;
  running_->channel.send(settings_.python);
}

void Worker::renew() {
  if (ftruncate(running_->log.get(), 0) == 0) output_taken_ = 0;
  state_ = State::renewing;
  running_->channel.send(make_request(messages::worker::Renew{}));
}

void Worker::give(const Request& request) {
  if (!running_) start();
  running_->channel.send(request);
  request_ = &request;
  since_given_ = {};
}

std::optional<Reply> Worker::poll_for_reply(double seconds) {
  try {
    while (std::optional<Json> message = running_->channel.receive()) {
      // After a start or a renewal, its first message only says that it is ready.
      if (std::exchange(state_, State::ready) == State::ready) return checked_reply(*message);
    }
  } catch (const Error& error) {
    running_.reset();
    return crash_reply(fmt::format("the Python worker sent {}", error.what()));
  }
  if (!running_->channel.is_closed()) {
    if (seconds == 0 || since_given_.seconds() < seconds) return std::nullopt;
    running_.reset();
    return timeout_reply(seconds);
  }
  running_.reset();
  if (state_ == State::ready) return crash_reply("the Python worker died");
  if (state_ == State::starting) {
    throw machine_lacks(fmt::format("{} could not start a worker", find_python().string()),
                        "set PRECAST_PYTHON to Python 3.10 or later, with Triton installed",
                        take_output());
  }
  give(*request_);
  return std::nullopt;
}

std::optional<Reply> Worker::collect(double seconds) {
  std::optional<Reply> reply = poll_for_reply(seconds);
  if (reply) request_ = nullptr;
  return reply;
}

std::string Worker::take_output() {
  constexpr size_t most_kept = size_t{1} << 20U;
  const FileDescriptor log(open((scratch_.path() / log_name).c_str(), O_RDONLY | O_CLOEXEC));
  lseek(log.get(), static_cast<off_t>(output_taken_), SEEK_SET);
  std::string output;
  read_to_end(log.get(), [&](std::string_view chunk) {
    output_taken_ += chunk.size();
    if (output.append(chunk).size() > 2 * most_kept) output.erase(0, most_kept);
  });
  return output;
}

}  // namespace precast::worker

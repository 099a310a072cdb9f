// An executor runs Python jobs on this machine: it is this command's own pool, or the daemon.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "base/files.hpp"
#include "worker/answer.hpp"

namespace precast::worker {

using Environment = std::map<std::string, std::string>;

struct Settings {
  fs::path project{};  // the workers' working folder
  messages::worker::Settings python{};
  size_t most_workers = 1;
  double job_seconds = 0;  // after which a job has hung; 0 for no limit
  // Set only in the daemon, to the variables of the command that it serves. See
  // `worker_environment`.
  std::optional<Environment> environment{};
};

using Requests = std::vector<const Request*>;
// `output` is what was printed while the request was served.
using Receiver = std::function<void(size_t request, Reply reply, std::string output)>;

class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  // Answers each request at most once. The others go to the next executor.
  virtual void run(const Requests& requests, const Receiver& receive) = 0;
};

Reply crash_reply(const std::string& message, const std::string& hint = {});
Reply timeout_reply(double seconds);

}  // namespace precast::worker

// Somewhere that requests can be sent: this command's own workers, the daemon, or a cluster.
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
  Json python{};       // the manifest's `path` and `env`
  size_t most_workers = 1;
  double job_seconds = 0;  // after which a job has hung; 0 for no limit
  // In the daemon, those of the command that asks. See `worker_environment`.
  std::optional<Environment> environment{};
};

using Requests = std::vector<const Json*>;
// `output` is what was printed while the request was served.
using Receiver = std::function<void(size_t request, Json reply, std::string output)>;

class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  // Answers each at most once. What it leaves is for the next executor.
  virtual void run(const Requests& requests, const Receiver& receive) = 0;
};

// In a worker's form.
Json crash_reply(const std::string& message, const std::string& hint = {});
Json timeout_reply(double seconds);

}  // namespace precast::worker

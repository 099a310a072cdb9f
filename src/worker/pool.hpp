// Python workers, started when first needed and kept until the command ends.
//
// One poll loop drives them all. A worker keeps its last imports, so each is given a run of
// neighbouring requests, and takes over half of another's run when its own is done.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/files.hpp"
#include "base/json.hpp"

namespace precast::worker {

struct Settings {
  fs::path project;  // the workers' working folder
  Json python;       // the manifest's `path` and `env`
  size_t most_workers = 1;
};

class Pool {
 public:
  // `output` is what was printed while the request was served.
  using Receiver = std::function<void(size_t request, Json reply, std::string output)>;

  explicit Pool(Settings settings);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  // A job that crashes gives a reply that says so. Throws Error only if Python cannot start.
  void run(const std::vector<const Json*>& requests, const Receiver& receive);
  Json ask(const Json& request);

 private:
  class Worker;
  struct Lane;

  void dispatch(std::vector<Lane>& lanes, const std::vector<const Json*>& requests);

  Settings settings_;
  std::optional<TemporaryFolder> scratch_;
  std::vector<std::unique_ptr<Worker>> workers_;  // after `scratch_`, so that they die first
};

// For one worker in the working folder, with no project.
Settings plain_settings();

// Runs one job that needs no project, past the cache. Throws Error if it fails.
Json ask_interpreter(const Json& request);

}  // namespace precast::worker

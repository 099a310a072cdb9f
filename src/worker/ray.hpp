// Sends jobs to a Ray cluster, through the driver in python/precast/worker/cluster.
#pragma once

#include "base/console.hpp"
#include "base/process.hpp"
#include "cache/results.hpp"
#include "messages/ray.hpp"
#include "worker/connection.hpp"
#include "worker/executor.hpp"
#include "worker/job.hpp"

namespace precast::worker {

class Ray {
 public:
  // The nodes are sent the sources that `results` has seen so far, and others as jobs need them.
  // If `most_jobs` is 0, every processor of the cluster is used.
  Ray(Settings settings, size_t most_jobs, const cache::Results& results, Console& console);

  // A job gets no reply if it fails on a node, or if its inputs there differ from this machine's.
  // Throws Error if the cluster cannot be used. Later calls then do nothing.
  void run(const std::vector<const Job*>& jobs, const Receiver& receive);

 private:
  Connection start();
  messages::ray::Event next_event(Connection& channel) const;

  Settings settings_;
  size_t most_jobs_;
  const cache::Results& results_;
  Console& console_;
  std::optional<TemporaryFolder> scratch_;
  fs::path log_path_;
  std::optional<Connection> channel_;
  std::optional<Process> process_;
};

}  // namespace precast::worker

// Sends Triton's compiles to a Ray cluster, through python/precast/worker/cluster.
#pragma once

#include "base/console.hpp"
#include "base/process.hpp"
#include "cache/results.hpp"
#include "worker/connection.hpp"
#include "worker/executor.hpp"

namespace precast::worker {

class Ray : public Executor {
 public:
  // The sources that `results` has seen so far are what the nodes are sent. With `most_jobs` 0, it
  // takes every processor of the cluster.
  Ray(Settings settings, size_t most_jobs, const cache::Results& results, Console& console);

  // Leaves other jobs, and those that fail there. Throws Error if no node can be used at all.
  void run(const Requests& requests, const Receiver& receive) override;

  [[nodiscard]] size_t answered() const { return answered_; }

 private:
  void start();
  Json next_message();

  Settings settings_;
  size_t most_jobs_;
  const cache::Results& results_;
  Console& console_;
  std::optional<TemporaryFolder> scratch_;
  std::optional<Connection> channel_;
  std::optional<Process> process_;
  size_t answered_ = 0;
};

}  // namespace precast::worker

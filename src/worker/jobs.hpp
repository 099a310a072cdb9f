// Answers requests from the cache, then from the shared one, and runs only the rest.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/console.hpp"
#include "cache/shared_results.hpp"
#include "worker/daemon_client.hpp"
#include "worker/job.hpp"
#include "worker/pool.hpp"
#include "worker/ray.hpp"

namespace precast::worker {

struct RunnerOptions {
  size_t jobs = 0;  // 0 for one on each processor
  bool is_verbose = false;
  double job_seconds = 3600;
  bool uses_daemon = true;
  bool uses_ray = false;
};

class JobRunner {
 public:
  JobRunner(Settings settings, const RunnerOptions& options, cache::Results& results,
            Console& console);

  // One answer for each job, in order. Equal requests share one.
  std::vector<Answer> run(const std::vector<Job>& jobs);
  // Frees the answers, which are most of a large build's memory.
  void forget_answers();

  [[nodiscard]] size_t most_workers() const { return settings_.most_workers; }

  struct Tally {
    size_t ran = 0;
    size_t on_ray = 0;  // of those that ran
    size_t cached = 0;
    size_t shared = 0;  // of those cached
  };
  [[nodiscard]] Tally tally_of_compiles() const { return compiles_; }

 private:
  struct Pending {
    const Job* job;
    std::string key;
    std::string shared_key{};
  };

  void count(const Job& job, size_t Tally::* counter);
  std::optional<Strings> take_inputs(Reply& reply);
  void ask_python(Requests requests, const Receiver& receive);
  cache::Roots find_roots();
  void fetch_shared(std::vector<Pending>& pending);
  [[nodiscard]] std::vector<Request> early_imports(const std::vector<Pending>& pending) const;
  void run_on_ray(std::vector<Pending>& pending);
  void run_here(const std::vector<Pending>& pending);
  void perform(std::vector<Pending> pending);
  void keep(const Pending& entry, Reply reply, const std::string& output);

  Settings settings_;
  RunnerOptions options_;
  std::string context_;
  std::string native_context_;
  cache::Results& results_;
  Console& console_;
  Ray ray_;
  daemon::Client daemon_;
  Pool pool_;
  std::optional<cache::SharedResults> shared_;
  std::optional<Strings> python_roots_;
  bool needs_python_ = false;
  std::unordered_map<std::string, Answer> answers_;
  // A worker lists the files of each of its imports once, and after that gives only their id.
  std::map<std::string, std::optional<std::string>> input_sets_;
  Tally compiles_;
  // For the progress line.
  size_t done_jobs_ = 0;
  size_t total_jobs_ = 0;
};

}  // namespace precast::worker

// Answers requests from the cache, then from the shared one, and runs only the rest.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/console.hpp"
#include "cache/shared_results.hpp"
#include "worker/answer.hpp"
#include "worker/daemon_client.hpp"
#include "worker/pool.hpp"
#include "worker/ray.hpp"

namespace precast::worker {

struct Job {
  messages::worker::Request request;
  std::string activity{};  // for the progress line
  // If given, the job needs no Python: this answers it, in a fork of the tool.
  messages::worker::Reply (*perform)(const Json& arguments, const fs::path& project) = nullptr;
  bool is_cached = true;  // false for one that is run for what it leaves behind
  size_t followers = 0;   // about how many jobs with the same imports come once it is answered
};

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
  // They are most of a large build's memory.
  void forget_answers();

  [[nodiscard]] size_t most_workers() const { return settings_.most_workers; }

  struct Tally {
    size_t ran = 0;
    size_t cached = 0;
    size_t shared = 0;  // of those cached
  };
  [[nodiscard]] Tally tally_of_compiles() const { return compiles_; }
  [[nodiscard]] size_t compiled_on_ray() const { return ray_.answered(); }

 private:
  struct Pending {
    const Job* job;
    std::string key;
    std::string shared_key{};
  };

  void count(const Job& job, size_t Tally::* counter);
  std::optional<Strings> note_inputs(messages::worker::Reply& reply);
  void ask_python(Requests requests, const Receiver& receive);
  cache::Roots find_roots();
  void fetch_shared(std::vector<Pending>& pending);
  [[nodiscard]] std::vector<Json> early_imports(const std::vector<Pending>& pending) const;
  void perform(std::vector<Pending> pending);
  void keep(const Pending& entry, const Json& received, const std::string& output);

  Settings settings_;
  RunnerOptions options_;
  std::string context_;
  std::string native_context_;
  cache::Results& results_;
  Console& console_;
  Ray ray_;
  daemon::Link daemon_;
  Pool pool_;
  std::optional<cache::SharedResults> shared_;
  std::optional<Strings> python_roots_;
  bool needs_python_ = false;
  std::unordered_map<std::string, Answer> answers_;
  // A worker lists the files of each of its imports once, and after that gives only their id.
  std::map<std::string, std::optional<std::string>> input_sets_;
  Tally compiles_;
};

}  // namespace precast::worker

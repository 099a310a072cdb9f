// Answers requests from the cache, and runs only the rest.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/console.hpp"
#include "cache/results.hpp"
#include "worker/pool.hpp"

namespace precast::worker {

struct Job {
  Json request;
  std::string activity;  // for the progress line
  // If given, the job needs no Python: this answers it, in a fork of the tool.
  Json (*perform)(const Json& request, const fs::path& project) = nullptr;
  bool is_cached = true;  // false for one that is run for what it leaves behind
};

// A failed job has an "error", and in it what the job printed as "output".
using Answer = std::shared_ptr<const Json>;

class JobRunner {
 public:
  JobRunner(const Settings& settings, cache::Results& results, Console& console, bool is_verbose);

  // One answer for each job, in order. Equal requests share one.
  std::vector<Answer> run(const std::vector<Job>& jobs);

  [[nodiscard]] size_t most_workers() const { return settings_.most_workers; }

  // How many compiles went to Python, and how many the cache answered.
  struct Tally {
    size_t ran = 0;
    size_t cached = 0;
  };
  [[nodiscard]] Tally tally_of_compiles() const { return compiles_; }

 private:
  void remember(const std::string& key, const Json& inputs, const Json& answer, bool is_cached);

  std::string context_;
  std::string native_context_;
  Settings settings_;
  Pool pool_;
  cache::Results& results_;
  Console& console_;
  bool is_verbose_;
  std::map<std::string, Answer> answers_;
  // A worker lists the files of each of its imports once, and after that gives only their id.
  std::map<std::string, std::optional<std::string>> input_sets_;
  Tally compiles_;
};

}  // namespace precast::worker

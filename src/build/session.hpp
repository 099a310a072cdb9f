// The cache and the workers, for the length of one command.
#pragma once

#include "build/project.hpp"
#include "export/export.hpp"

namespace precast::build {

using SessionOptions = worker::RunnerOptions;

size_t processor_count();
worker::Settings worker_settings(const Project& project, const SessionOptions& options);

struct FailedEntries : Error {
  FailedEntries(const Error& whole, std::map<std::string, Error> each)
      : Error(whole), errors(std::move(each)) {}

  std::map<std::string, Error> errors;  // the first of each, by program name
};

class Session {
 public:
  // Starts no process, and reads no file.
  Session(const Project& project, const SessionOptions& options, Console& console);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  // Brings the cache's statistics up to date, and keeps it within its size.
  ~Session();

  // The project's library, compiled or from the cache. Throws FailedEntries, or another Error.
  Library compile_library(exporter::Pairing pairing = exporter::Pairing::all_targets_together);

  // The same, with every Program still empty. It needs Python only to infer a signature.
  Library declare_library();

  // Fills in what the manifest's models take from other files. Throws Error.
  void read_models();

  cache::Store& store() { return store_; }
  cache::Fingerprints& fingerprints() { return fingerprints_; }
  [[nodiscard]] const cache::Results& results() const { return results_; }
  [[nodiscard]] const tune::Results& tuning() const { return tuning_; }
  worker::JobRunner& runner() { return runner_; }
  [[nodiscard]] const std::vector<Diagnostic>& warnings() const { return warnings_; }

 private:
  const Project& project_;
  Console& console_;
  uint64_t most_cache_bytes_;
  cache::Store store_;
  cache::Fingerprints fingerprints_;
  cache::Results results_;
  worker::JobRunner runner_;
  tune::Results tuning_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace precast::build

// The results of a tuning run so far, in a file of the bundle. Each is appended at once, so a run
// can resume after a fault or an interruption.
#pragma once

#include "tune/plan.hpp"

namespace precast::tune {

class Journal {
 public:
  // Reads the entries that are there. A line that a crash cut short is ignored.
  explicit Journal(const fs::path& bundle);

  // Throws Error if it cannot be written.
  void add(const planned::JournalEntry& entry);

  using CaseResult = std::variant<planned::CaseMeasured, planned::CaseFailed>;
  [[nodiscard]] bool is_finished(const std::string& key) const { return results_.contains(key); }
  [[nodiscard]] const CaseResult& result_of(const std::string& key) const {
    return results_.at(key);
  }
  // Empty if that candidate has not faulted.
  [[nodiscard]] std::string fault_of(const std::string& key, size_t launch, size_t candidate) const;

 private:
  void remember(const planned::JournalEntry& entry);

  fs::path path_;
  std::map<std::string, CaseResult> results_;
  std::map<std::tuple<std::string, size_t, size_t>, std::string> faults_;
};

// Call this once the results are in the tuning file.
void remove_journal(const fs::path& bundle);

}  // namespace precast::tune

// Puts the calls of one function into the tables of a manifest, and adds tables for the others.
//
// A table whose `signature` is still as `record` wrote it is drafted again, from its old and its
// new calls. Any other table is the user's, and only gets examples.
#pragma once

#include "record/fit.hpp"
#include "record/saved_calls.hpp"
#include "record/toml_text.hpp"
#include "worker/jobs.hpp"

namespace precast::record {

struct TableReport {
  std::string name;
  bool is_new = false;
  size_t call_count = 0;  // of the different calls that the table rests on
  Strings guesses{};
  std::optional<bool> builds{};  // unknown for a table that is the user's
  std::optional<SavedCalls> saved{};
};

class Tables {
 public:
  // `settings` has the manifest's library, and `folder` is where the manifest is.
  Tables(TomlText& text, const manifest::Manifest& settings, fs::path folder)
      : text_(text), settings_(settings), folder_(std::move(folder)) {}

  // Throws Error if a table of this function, or what was saved for it, cannot be read.
  void check(const std::string& python) const;
  // Throws Error.
  void add_calls(const std::string& python, Calls calls, worker::JobRunner& runner);

  [[nodiscard]] const std::vector<TableReport>& reports() const { return reports_; }
  [[nodiscard]] const std::vector<Diagnostic>& warnings() const { return warnings_; }

 private:
  struct Drafted;

  [[nodiscard]] Strings tables_of(const std::string& python) const;
  [[nodiscard]] SavedCalls saved_for(const std::string& name, const std::string& python) const;
  [[nodiscard]] std::unique_ptr<Table> read_table(const TomlText& text,
                                                  const std::string& name) const;
  [[nodiscard]] std::string free_name(const std::string& python, const Call& call) const;
  [[nodiscard]] Drafted draft_table(const std::string& name, SavedCalls saved,
                                    worker::JobRunner& runner) const;
  void commit(Drafted drafted);
  bool update_recorded(const std::string& name, const std::string& python, Calls& calls,
                       worker::JobRunner& runner);
  void add_examples(const std::string& name, const std::string& python, Calls& calls);
  void add_table(const std::string& python, const Group& group, worker::JobRunner& runner);
  void warn_of_refused_calls(const Table& table, const Calls& calls);

  TomlText& text_;
  const manifest::Manifest& settings_;
  fs::path folder_;
  std::vector<TableReport> reports_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace precast::record

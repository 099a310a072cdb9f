// Checks a recorded call against a table, and finds the values that its dimensions have there.
#pragma once

#include "export/function/function_case.hpp"
#include "record/calls.hpp"

namespace precast::record {

// One `[function]` table of a manifest, as a library of its own.
class Table {
 public:
  // `settings` has the library's keys and its operators, and no kernel. Throws Error if the table
  // is wrong.
  Table(manifest::Manifest settings, manifest::FunctionSpec function, fs::path folder);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() = default;

  struct Fit {
    exporter::function::FunctionCase function_case;
    expr::Values shown;                    // the dimensions and scalars that the call has
    std::optional<expr::Values> accepted;  // all values, unless `dims` or `requires` refuses it

    // Returns the call as an entry of `examples`.
    [[nodiscard]] std::string example() const;
  };
  // Returns nothing if the call's types, sizes or constants are not those of the table.
  [[nodiscard]] std::optional<Fit> fit(const Call& call) const;

  [[nodiscard]] const manifest::Manifest& manifest() const { return manifest_; }
  [[nodiscard]] const manifest::FunctionSpec& spec() const { return manifest_.functions.front(); }
  [[nodiscard]] const fs::path& folder() const { return folder_; }

 private:
  manifest::Manifest manifest_;
  fs::path folder_;
  std::vector<manifest::EntryPoint> entries_;
};

}  // namespace precast::record

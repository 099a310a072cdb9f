// What became of each thing that a command checked or built. One failure hides no other.
#pragma once

#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"

namespace precast::build {

struct Outcome {
  std::string manifest;
  std::string name;
  std::string problem{};  // empty for a success; the first line says it in short
  std::string note{};     // on a success, or on why it was skipped
  bool is_skipped = false;

  // The first line of the problem, or else the note.
  [[nodiscard]] std::string summary() const;
};

class Outcomes {
 public:
  // Returns false, and notes the failure, if `work` throws an Error. A success is not noted.
  template <typename Work>
  bool guard(const std::string& manifest, const std::string& name, const Work& work) {
    try {
      work();
      return true;
    } catch (const Error& error) {
      add({manifest, name, describe(error)});
      diagnostics.add(error);
      return false;
    }
  }

  template <typename Work>
  void attempt(const std::string& manifest, const std::string& name, const Work& work) {
    if (guard(manifest, name, work)) add({manifest, name});
  }

  void add(Outcome outcome) { all_.push_back(std::move(outcome)); }
  void skip(const std::string& manifest, const std::string& name, const std::string& reason) {
    add({.manifest = manifest, .name = name, .note = reason, .is_skipped = true});
  }
  [[nodiscard]] const std::vector<Outcome>& all() const { return all_; }
  [[nodiscard]] Json json() const;
  [[nodiscard]] std::string junit(std::string_view command) const;

  static std::string describe(const Error& error);

  Diagnostics diagnostics;
  std::string remark;  // on all of them

 private:
  std::vector<Outcome> all_;
};

}  // namespace precast::build

// Results of jobs whose inputs are known only once they have run.
//
// A job's key leads to a short list of earlier runs. Each names its sets of inputs, with the state
// of each. A run whose inputs are all as they were is a hit. Triton, ptxas and the interpreter are
// inputs too, so a lookup never has to start Python.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "base/strings.hpp"
#include "cache/fingerprints.hpp"

namespace precast::cache {

class Results {
 public:
  // Relative paths are taken from `project`, so a copy of the project hits too.
  Results(Store& store, Fingerprints& fingerprints, fs::path project)
      : store_(store), fingerprints_(fingerprints), project_(std::move(project)) {}

  std::optional<Json> find(const std::string& key);

  // Returns the set's id, or nothing if an input changed while this run was under way. `group` is
  // what a job reports. It has a list of names for each of `aspect_names`, and:
  //   absent      paths that the job looked for in vain
  //   generators  the paths that belong to the compilers
  //   settled     paths that the job wrote to, and left as they were
  //   is_whole    false if the job could not record all of its inputs
  //   local       the same lists again, for inputs that describe only this machine
  std::optional<std::string> add_input_set(const Json& group);
  void add(const std::string& key, const Strings& input_sets, const Json& result);

  // For a set from elsewhere. Returns its id if its files are the same here. It counts among the
  // inputs only once it is used. Throws Json's exceptions if it is no set.
  std::optional<std::string> adopt_input_set(const Json& set);
  void use(const std::string& input_set);
  [[nodiscard]] const Json& input_set(const std::string& id) const { return current_sets_.at(id); }
  Fingerprints& fingerprints() { return fingerprints_; }

  // For a file that the tool is about to read itself, or to look for.
  void add_source(const std::string& path);

  struct Role {
    bool is_generator = false;
    bool is_portable = false;  // it counts on other machines too
    bool is_relative = false;  // it may move with the project

    [[nodiscard]] bool is_source() const { return is_portable && !is_generator; }
  };
  // All that is behind the results that were found or added.
  [[nodiscard]] const std::map<Input, Role>& roles() const { return roles_; }
  // Of those, the paths that were read or looked for in vain.
  [[nodiscard]] Strings inputs() const;
  [[nodiscard]] bool saw_changing_input() const { return saw_changing_input_; }

 private:
  [[nodiscard]] std::string absolute(const std::string& path) const;
  [[nodiscard]] Input input_at(Aspect aspect, const std::string& name) const;
  Json states_of(const Json& lists, bool& is_steady);
  bool matches(const Json& states);
  bool is_current(const std::string& input_set);
  std::string keep_input_set(const Json& set);
  void note(const Json& set);

  Store& store_;
  Fingerprints& fingerprints_;
  fs::path project_;
  std::map<std::string, Json> current_sets_;
  std::set<std::string> tried_sets_;
  std::set<std::string> used_sets_;
  std::map<Input, Role> roles_;
  std::set<std::string> settled_;
  bool saw_changing_input_ = false;
};

}  // namespace precast::cache

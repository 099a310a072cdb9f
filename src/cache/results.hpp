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
#include "messages/cache.hpp"
#include "messages/worker.hpp"

namespace precast::cache {

// Whether a cached reply has a result or a problem. One with neither is damaged.
bool is_complete(const messages::worker::Reply& reply);

class Results {
 public:
  using InputSet = messages::cache::InputSet;

  // Relative paths are taken from `project`, so a copy of the project hits too.
  Results(Store& store, Fingerprints& fingerprints, fs::path project)
      : store_(store), fingerprints_(fingerprints), project_(std::move(project)) {}

  std::optional<messages::worker::Reply> find(const std::string& key);

  // Returns the set's id, or nothing if an input changed while this command was running.
  std::optional<std::string> add_input_set(const messages::worker::Inputs& inputs);
  void add(const std::string& key, const Strings& input_sets, const messages::worker::Reply& reply);

  // For a set from another machine. Returns its id if its files are the same here. They count as
  // inputs of this command only after `use`.
  std::optional<std::string> adopt_input_set(InputSet set);
  void use(const std::string& input_set);
  [[nodiscard]] const InputSet& input_set(const std::string& id) const {
    return current_sets_.at(id);
  }
  Fingerprints& fingerprints() { return fingerprints_; }

  // For a file that the tool is about to read itself, or to look for.
  void add_source(const std::string& path);

  struct Role {
    bool is_generator = false;
    bool is_portable = false;  // it counts on other machines too
    bool is_relative = false;  // it may move with the project

    [[nodiscard]] bool is_source() const { return is_portable && !is_generator; }
  };
  // The inputs of all the results that were found or added.
  [[nodiscard]] const std::map<Input, Role>& roles() const { return roles_; }
  [[nodiscard]] bool saw_changing_input() const { return saw_changing_input_; }

 private:
  [[nodiscard]] std::string absolute(const std::string& path) const;
  [[nodiscard]] Input input_at(Aspect aspect, const std::string& name) const;
  messages::cache::States states_of(const messages::worker::InputLists& lists, bool& is_steady);
  bool matches(const messages::cache::States& states);
  bool is_current(const std::string& input_set);
  std::string keep_input_set(InputSet set);
  void add_roles(const InputSet& set);

  Store& store_;
  Fingerprints& fingerprints_;
  fs::path project_;
  std::map<std::string, InputSet> current_sets_;
  std::set<std::string> tried_sets_;
  std::set<std::string> used_sets_;
  std::map<Input, Role> roles_;
  std::set<std::string> settled_;
  bool saw_changing_input_ = false;
};

}  // namespace precast::cache

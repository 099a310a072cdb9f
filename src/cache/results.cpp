#include "cache/results.hpp"

#include <algorithm>

#include "base/listing.hpp"
#include "base/paths.hpp"

namespace precast::cache {
namespace {

using messages::cache::States;
using messages::worker::Reply;

// Calls `visit` with each aspect, and the message's field for it.
template <typename Message, typename Visit>
void for_each_aspect(const Message& message, const Visit& visit) {
  for (size_t i = 0; i < aspect_names.size(); ++i)
    visit(static_cast<Aspect>(i), field_for(static_cast<Aspect>(i), message));
}

std::vector<messages::cache::Run> runs_of(const Store& store, const std::string& key) {
  return store.get_message<std::vector<messages::cache::Run>>(key).value_or(
      std::vector<messages::cache::Run>{});
}

// A walk over the project also enters the folders that a listing leaves out, such as `build`.
bool is_walked_into(const Input& input, const std::set<std::string>& listed) {
  if (input.aspect == Aspect::content || listed.empty()) return false;
  for (fs::path path = input.name; path.has_relative_path(); path = path.parent_path()) {
    if (listed.contains(path.parent_path()) && is_left_by_tools(path)) return true;
  }
  return false;
}

}  // namespace

bool is_complete(const Reply& reply) { return reply.problem || !reply.result.is_null(); }

std::string Results::absolute(const std::string& path) const { return path_from(project_, path); }

Input Results::input_at(Aspect aspect, const std::string& name) const {
  return {aspect, aspect == Aspect::variable ? name : absolute(name)};
}

bool Results::matches(const States& states) {
  bool is_match = true;
  for_each_aspect(states, [&](Aspect aspect, const auto& by_name) {
    for (const auto& [name, state] : by_name)
      is_match = is_match && state == fingerprints_.of(input_at(aspect, name)).digest;
  });
  return is_match;
}

bool Results::is_current(const std::string& input_set) {
  if (current_sets_.contains(input_set)) return true;
  if (!tried_sets_.insert(input_set).second) return false;
  std::optional<InputSet> set = store_.get_message<InputSet>(input_set);
  if (!set || !matches(set->portable) || !matches(set->local)) return false;
  current_sets_[input_set] = std::move(*set);
  return true;
}

std::optional<std::string> Results::adopt_input_set(InputSet set) {
  set.local = {};
  if (!matches(set.portable)) return std::nullopt;
  return keep_input_set(std::move(set));
}

std::string Results::keep_input_set(InputSet set) {
  const std::string text = to_text(messages::encode(set));
  std::string id = sha256(text);
  if (current_sets_.emplace(id, std::move(set)).second) store_.put(id, text);
  return id;
}

void Results::use(const std::string& input_set) {
  if (used_sets_.insert(input_set).second) add_roles(current_sets_.at(input_set));
}

void Results::add_roles(const InputSet& set) {
  for (const States* states : {&set.portable, &set.local}) {
    for_each_aspect(*states, [&](Aspect aspect, const auto& by_name) {
      for (const auto& [name, state] : by_name) {
        Role& role = roles_[input_at(aspect, name)];
        role.is_portable |= states == &set.portable;
        role.is_relative |= !name.starts_with('/');
      }
    });
  }
  for (const std::string& path : set.generators) {
    const auto found = roles_.find({Aspect::content, absolute(path)});
    if (found != roles_.end()) found->second.is_generator = true;
  }
}

void Results::add_source(const std::string& path) {
  const Input input{Aspect::content, absolute(path)};
  roles_[input] = {.is_portable = true, .is_relative = true};
  (void)fingerprints_.of(input);
}

std::optional<Reply> Results::find(const std::string& key) {
  for (const messages::cache::Run& run : runs_of(store_, key)) {
    if (!std::ranges::all_of(run.inputs, [&](const auto& set) { return is_current(set); }))
      continue;
    std::optional<Reply> reply = store_.get_message<Reply>(run.result);
    if (!reply || !is_complete(*reply)) continue;
    for (const std::string& set : run.inputs) use(set);
    return reply;
  }
  return std::nullopt;
}

States Results::states_of(const messages::worker::InputLists& lists, bool& is_steady) {
  std::set<std::string> listed;
  for (const std::string& path : lists.listing) listed.insert(absolute(path));
  States states;
  for_each_aspect(lists, [&](Aspect aspect, const Strings& names) {
    for (const std::string& name : names) {
      const Input input = input_at(aspect, name);
      if (is_walked_into(input, listed)) continue;
      field_for(aspect, states)[name] = fingerprints_.of(input).digest;
      is_steady &= settled_.contains(input.name) || !fingerprints_.has_changed_during_run(input);
    }
  });
  for (const std::string& path : lists.absent) {
    const std::string& state = fingerprints_.of(absolute(path)).digest;
    states.read[path] = state;
    is_steady &= state.empty();
  }
  return states;
}

std::optional<std::string> Results::add_input_set(const messages::worker::Inputs& inputs) {
  for (const std::string& path : inputs.settled) settled_.insert(absolute(path));
  bool is_steady = inputs.is_whole;
  InputSet set{states_of(inputs.portable, is_steady), inputs.generators,
               states_of(inputs.local, is_steady)};
  add_roles(set);
  saw_changing_input_ |= !is_steady;
  if (!is_steady) return std::nullopt;
  return keep_input_set(std::move(set));
}

void Results::add(const std::string& key, const Strings& input_sets, const Reply& reply) {
  // Enough to switch between branches, or to undo an edit, without compiling.
  constexpr size_t most_runs = 16;
  std::vector<messages::cache::Run> runs{{input_sets, store_.put_content(messages::encode(reply))}};
  for (messages::cache::Run& run : runs_of(store_, key)) {
    if (runs.size() < most_runs && run.inputs != input_sets) runs.push_back(std::move(run));
  }
  store_.put(key, to_text(messages::encode(runs)));
}

}  // namespace precast::cache

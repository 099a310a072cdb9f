#include "cache/results.hpp"

#include <algorithm>

#include "base/listing.hpp"
#include "base/paths.hpp"

namespace precast::cache {
namespace {

const Json& member_or_null(const Json& object, std::string_view name) {
  static const Json null;
  const auto found = object.find(name);
  return found != object.end() ? *found : null;
}

// Calls `visit` with each aspect, and the object's member for it.
template <typename Visit>
void for_each_aspect(const Json& object, const Visit& visit) {
  for (size_t i = 0; i < aspect_names.size(); ++i)
    visit(static_cast<Aspect>(i), member_or_null(object, aspect_names.at(i)));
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

std::string Results::absolute(const std::string& path) const { return path_from(project_, path); }

Input Results::input_at(Aspect aspect, const std::string& name) const {
  return {aspect, aspect == Aspect::variable ? name : absolute(name)};
}

bool Results::matches(const Json& states) {
  bool is_match = true;
  for_each_aspect(states, [&](Aspect aspect, const Json& by_name) {
    for (const auto& [name, state] : by_name.items())
      is_match = is_match && state == fingerprints_.of(input_at(aspect, name)).digest;
  });
  return is_match;
}

bool Results::is_current(const std::string& input_set) {
  if (current_sets_.contains(input_set)) return true;
  if (!tried_sets_.insert(input_set).second) return false;
  std::optional<Json> set = store_.get_json(input_set);
  if (!set || !set->contains("read") || !matches(*set) || !matches(member_or_null(*set, "local")))
    return false;
  current_sets_[input_set] = std::move(*set);
  return true;
}

std::optional<std::string> Results::adopt_input_set(const Json& set) {
  Json checked{{"generators", set.at("generators").get<Strings>()}};
  for (const std::string_view name : aspect_names)
    checked[name] = set.at(name).get<std::map<std::string, std::string>>();
  if (!matches(checked)) return std::nullopt;
  return keep_input_set(checked);
}

std::string Results::keep_input_set(const Json& set) {
  const std::string text = to_text(set);
  std::string id = sha256(text);
  if (current_sets_.try_emplace(id, set).second) store_.put(id, text);
  return id;
}

void Results::use(const std::string& input_set) {
  if (used_sets_.insert(input_set).second) note(current_sets_.at(input_set));
}

void Results::note(const Json& set) {
  for (const Json* states : {&set, &member_or_null(set, "local")}) {
    for_each_aspect(*states, [&](Aspect aspect, const Json& by_name) {
      for (const auto& [name, state] : by_name.items()) {
        Role& role = roles_[input_at(aspect, name)];
        role.is_portable |= states == &set;
        role.is_relative |= !name.starts_with('/');
      }
    });
  }
  for (const Json& path : set.at("generators")) {
    const auto found = roles_.find({Aspect::content, absolute(path)});
    if (found != roles_.end()) found->second.is_generator = true;
  }
}

void Results::add_source(const std::string& path) {
  const Input input{Aspect::content, absolute(path)};
  roles_[input] = {.is_portable = true, .is_relative = true};
  (void)fingerprints_.of(input);
}

Strings Results::inputs() const {
  Strings paths;
  for (const auto& [input, role] : roles_) {
    if (input.aspect == Aspect::content) paths.push_back(input.name);
  }
  return paths;
}

std::optional<Json> Results::find(const std::string& key) {
  for (const Json& run : store_.get_json(key).value_or(Json::array())) {
    const Strings sets = run.at("inputs");
    if (!std::all_of(sets.begin(), sets.end(), [&](const auto& set) { return is_current(set); })) {
      continue;
    }
    std::optional<Json> result = store_.get_json(run.at("result"));
    if (!result) continue;
    for (const std::string& set : sets) use(set);
    return result;
  }
  return std::nullopt;
}

Json Results::states_of(const Json& lists, bool& is_steady) {
  std::set<std::string> listed;
  for (const Json& path : member_or_null(lists, "listing")) listed.insert(absolute(path));
  Json states;
  for_each_aspect(lists, [&](Aspect aspect, const Json& names) {
    Json& by_name = states[aspect_names.at(static_cast<size_t>(aspect))] = Json::object();
    for (const Json& name : names) {
      const Input input = input_at(aspect, name);
      if (is_walked_into(input, listed)) continue;
      by_name[name.get<std::string>()] = fingerprints_.of(input).digest;
      is_steady &= settled_.contains(input.name) || !fingerprints_.has_changed_during_run(input);
    }
  });
  for (const Json& path : member_or_null(lists, "absent")) {
    const std::string& state = fingerprints_.of(absolute(path)).digest;
    states["read"][path.get<std::string>()] = state;
    is_steady &= state.empty();
  }
  return states;
}

std::optional<std::string> Results::add_input_set(const Json& group) {
  for (const Json& path : member_or_null(group, "settled")) settled_.insert(absolute(path));
  bool is_steady = group.value("is_whole", true);
  Json set = states_of(group, is_steady);
  set["local"] = states_of(member_or_null(group, "local"), is_steady);
  set["generators"] = group.value("generators", Strings{});
  note(set);
  saw_changing_input_ |= !is_steady;
  if (!is_steady) return std::nullopt;
  return keep_input_set(set);
}

void Results::add(const std::string& key, const Strings& input_sets, const Json& result) {
  // Enough to switch between branches, or to undo an edit, without compiling.
  constexpr size_t most_runs = 16;
  Json runs = Json::array({{{"inputs", input_sets}, {"result", store_.put_content(result)}}});
  for (const Json& run : store_.get_json(key).value_or(Json::array())) {
    if (runs.size() < most_runs && run.at("inputs") != runs[0].at("inputs")) runs.push_back(run);
  }
  store_.put(key, to_text(runs));
}

}  // namespace precast::cache

#include "cache/results.hpp"

#include <algorithm>

namespace precast::cache {

std::string Results::absolute(const std::string& path) const {
  return path.starts_with('/') ? path : (project_ / path).lexically_normal().string();
}

bool Results::is_current(const std::string& input_set) {
  const auto [verdict, is_new] = verdicts_.try_emplace(input_set, false);
  if (!is_new) return verdict->second;
  std::optional<Json> set = store_.get_json(input_set);
  if (!set || !set->contains("files")) return false;
  for (const auto& [path, digest] : set->at("files").items()) {
    if (digest != fingerprints_.of(absolute(path)).digest) return false;
  }
  unused_sets_[input_set] = std::move(*set);
  return verdict->second = true;
}

void Results::use(const std::string& input_set) {
  if (const auto set = unused_sets_.extract(input_set)) note(set.mapped());
}

void Results::note(const Json& set) {
  for (const auto& [path, digest] : set.at("files").items()) inputs_.insert(absolute(path));
  for (const Json& path : set.at("generators")) generators_.insert(absolute(path));
}

Strings Results::sources() const {
  Strings paths;
  std::set_difference(inputs_.begin(), inputs_.end(), generators_.begin(), generators_.end(),
                      std::back_inserter(paths));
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

std::optional<std::string> Results::add_input_set(const Strings& read, const Strings& absent,
                                                  const Strings& generators) {
  Json files = Json::object();
  bool is_steady = true;
  for (const Strings* list : {&read, &absent}) {
    for (const std::string& path : *list) {
      const std::string whole = absolute(path);
      const std::string& digest = fingerprints_.of(whole).digest;
      files[path] = digest;
      is_steady &= list == &absent ? digest.empty() : !fingerprints_.has_changed_during_run(whole);
    }
  }
  const Json set{{"files", files}, {"generators", generators}};
  note(set);
  saw_changing_input_ |= !is_steady;
  if (!is_steady) return std::nullopt;
  std::string id = store_.put_content(set);
  verdicts_[id] = true;
  return id;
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

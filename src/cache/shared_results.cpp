#include "cache/shared_results.hpp"

#include "base/hash.hpp"

namespace precast::cache {
namespace {

// More than locally, since it serves everyone's branches.
constexpr size_t most_shared_runs = 32;
constexpr size_t entries_in_a_flush = 64;

std::string result_key(const std::string& key, const Strings& run) {
  return make_key("shared result", Json::array({key, run}));
}

}  // namespace

void SharedResults::fetch_json(const Strings& keys,
                               const std::function<bool(size_t, const Json&)>& accept) {
  server_.get(keys, [&](size_t index, const std::string& text) {
    const Json entry = parse_or_discard(text);
    if (entry.is_discarded() || !accept(index, entry)) server_.note_wrong_entry();
  });
}

void SharedResults::fetch_sets(const Strings& keys) {
  Strings unseen;
  for (const std::string& key : keys) {
    for (const Run& run : runs_[key]) {
      for (const std::string& name : run) {
        if (local_names_.try_emplace(name).second) unseen.push_back(name);
      }
    }
  }
  fetch_json(unseen, [&](size_t index, const Json& entry) {
    auto set = messages::try_decode<Results::InputSet>(roots_.local(entry));
    if (!set || sha256(to_text(entry)) != unseen[index]) return false;
    local_names_[unseen[index]] = results_.adopt_input_set(std::move(*set));
    return true;
  });
}

std::optional<Strings> SharedResults::local_sets(const Run& run) const {
  const Strings sets =
      map_to_strings(run, [&](const auto& name) { return local_names_.at(name).value_or(""); });
  return sets.empty() || contains(sets, "") ? std::nullopt : std::optional(sets);
}

void SharedResults::fetch(const Strings& keys, const Receiver& receive) {
  fetch_json(keys, [&](size_t index, const Json& entry) {
    auto runs = messages::try_decode<std::vector<Run>>(entry);
    if (!runs) return false;
    runs->resize(std::min(runs->size(), most_shared_runs));
    runs_[keys[index]] = std::move(*runs);
    return true;
  });
  fetch_sets(keys);

  Strings wanted;
  std::vector<std::pair<size_t, Strings>> hits;
  for (size_t i = 0; i < keys.size(); ++i) {
    for (const Run& run : runs_[keys[i]]) {
      const std::optional<Strings> sets = local_sets(run);
      if (!sets) continue;
      wanted.push_back(result_key(keys[i], run));
      hits.emplace_back(i, *sets);
      break;
    }
  }
  fetch_json(wanted, [&](size_t index, const Json& entry) {
    auto reply = messages::try_decode<messages::worker::Reply>(roots_.local(entry));
    if (!reply || !is_complete(*reply)) return false;
    const auto& [place, sets] = hits[index];
    for (const std::string& set : sets) results_.use(set);
    receive(place, sets, std::move(*reply));
    return true;
  });
}

void SharedResults::offer(const std::string& key, const Strings& input_sets,
                          const messages::worker::Reply& reply) {
  if (!server_.is_writable()) return;
  Run run;
  for (const std::string& set : input_sets) {
    const auto [name, is_new] = shared_names_.try_emplace(set);
    if (is_new) {
      Results::InputSet shared = results_.input_set(set);
      shared.local = {};
      const std::string text = to_text(roots_.portable(messages::encode(shared)));
      name->second = sha256(text);
      contents_.emplace_back(name->second, text);
    }
    run.push_back(name->second);
  }
  contents_.emplace_back(result_key(key, run), to_text(roots_.portable(messages::encode(reply))));

  std::vector<Run> runs = std::move(runs_[key]);
  std::erase(runs, run);
  runs.insert(runs.begin(), run);
  runs.resize(std::min(runs.size(), most_shared_runs));
  lists_.emplace_back(key, to_text(runs));
  if (contents_.size() >= entries_in_a_flush) flush();
}

// The lists go last, so that they never name an entry that is not uploaded yet.
void SharedResults::flush() {
  server_.put(std::exchange(contents_, {}));
  server_.put(std::exchange(lists_, {}));
}

}  // namespace precast::cache

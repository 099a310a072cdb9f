#include "worker/jobs.hpp"

#include <algorithm>

#include "base/installation.hpp"
#include "worker/forks.hpp"
#include "worker/interpreter.hpp"

namespace precast::worker {

JobRunner::JobRunner(const Settings& settings, cache::Results& results, Console& console,
                     bool is_verbose)
    : context_(cache::make_key("workers", {tool_version(), tool_path().parent_path().string(),
                                           python_identity(), settings.python})),
      native_context_(cache::stat_signature(tool_path())),
      settings_(settings),
      pool_(settings),
      results_(results),
      console_(console),
      is_verbose_(is_verbose) {}

void JobRunner::remember(const std::string& key, const Json& inputs, const Json& answer,
                         bool is_cached) {
  // A failure is kept only if trying again could not end otherwise.
  bool can_keep = !answer.contains("error") || answer["error"].value("is_lasting", false);
  Strings sets;
  for (const Json& group : inputs) {
    std::optional<std::string>& set = input_sets_[group.at("id")];
    if (group.contains("read"))
      set = results_.add_input_set(group["read"], group.at("absent"), group.at("generators"));
    can_keep &= set.has_value();
    sets.push_back(set.value_or(""));
  }
  if (can_keep && is_cached) results_.add(key, sets, answer);
}

std::vector<Answer> JobRunner::run(const std::vector<Job>& jobs) {
  struct Pending {
    const Job* job;
    std::string key;
    std::string imports;
  };
  Strings keys;
  std::vector<Pending> pending;
  for (const Job& job : jobs) {
    const std::string& key = keys.emplace_back(
        cache::make_key("job", {job.perform != nullptr ? native_context_ : context_, job.request}));
    const auto [answer, is_new] = answers_.try_emplace(key);
    if (!is_new) continue;
    Tally uncounted;
    Tally& tally = job.request.value("job", "").ends_with(".compile") ? compiles_ : uncounted;
    if (std::optional<Json> found = results_.find(key)) {
      answer->second = std::make_shared<Json>(std::move(*found));
      ++tally.cached;
    } else {
      pending.push_back(
          {&job, key,
           to_text({job.request.value("target", Json()), job.request.value("source", Json())})});
      ++tally.ran;
    }
  }
  std::stable_sort(pending.begin(), pending.end(),
                   [](const Pending& a, const Pending& b) { return a.imports < b.imports; });

  const auto native =
      std::stable_partition(pending.begin(), pending.end(),
                            [](const Pending& entry) { return entry.job->perform == nullptr; });
  size_t done = 0;
  if (!pending.empty()) console_.show_progress(0, pending.size(), pending.front().job->activity);
  const auto receive = [&](size_t index, Json reply, const std::string& output) {
    const Pending& entry = pending[index];
    if (is_verbose_) console_.say(std::string(trim(entry.job->activity + "\n" + output)));
    console_.show_progress(++done, pending.size(), entry.job->activity);
    const Json inputs = reply.value("inputs", Json::array());
    reply.erase("inputs");
    remember(entry.key, inputs, reply, entry.job->is_cached);
    if (reply.contains("error")) reply["error"]["output"] = output;
    answers_[entry.key] = std::make_shared<Json>(std::move(reply));
  };
  std::vector<const Json*> requests;
  for (auto entry = pending.begin(); entry != native; ++entry)
    requests.push_back(&entry->job->request);
  pool_.run(requests, receive);
  run_in_forks(
      pending.size() - requests.size(), settings_.most_workers,
      [&](size_t index) {
        const Job& job = *pending[requests.size() + index].job;
        return job.perform(job.request, settings_.project);
      },
      [&](size_t index, Json reply) { receive(requests.size() + index, std::move(reply), ""); });
  console_.clear_progress();

  std::vector<Answer> answers;
  for (const std::string& key : keys) answers.push_back(answers_.at(key));
  return answers;
}

}  // namespace precast::worker

#include "worker/jobs.hpp"

#include <malloc.h>

#include <algorithm>
#include <numeric>

#include "base/installation.hpp"
#include "worker/forks.hpp"
#include "worker/interpreter.hpp"

namespace precast::worker {
namespace {

using messages::worker::Reply;

Settings with_time_limit(Settings settings, double seconds) {
  settings.job_seconds = seconds;
  return settings;
}

}  // namespace

JobRunner::JobRunner(Settings settings, const RunnerOptions& options, cache::Results& results,
                     Console& console)
    : settings_(with_time_limit(std::move(settings), options.job_seconds)),
      options_(options),
      context_(cache::make_key("workers", {tool_version(), tool_path().parent_path().string(),
                                           python_identity(), settings_.python})),
      native_context_(cache::stat_signature(tool_path())),
      results_(results),
      console_(console),
      ray_(settings_, options.jobs, results, console),
      daemon_(settings_, console),
      pool_(settings_) {}

void JobRunner::count(const Job& job, size_t Tally::* counter) {
  if (job.request.job.ends_with(".compile")) ++(compiles_.*counter);
}

// Takes them out of the reply. Returns their sets, unless one of the files has changed meanwhile.
std::optional<Strings> JobRunner::note_inputs(Reply& reply) {
  Strings sets;
  for (const Json& group : reply.inputs) {
    std::optional<std::string>& set = input_sets_[group.at("id")];
    if (group.contains("read")) set = results_.add_input_set(group);
    sets.push_back(set.value_or(""));
  }
  reply.inputs.clear();
  return contains(sets, "") ? std::nullopt : std::optional(sets);
}

void JobRunner::ask_python(Requests requests, const Receiver& receive) {
  std::vector<size_t> places(requests.size());
  std::iota(places.begin(), places.end(), 0);
  for (Executor* executor :
       std::initializer_list<Executor*>{options_.uses_ray ? &ray_ : nullptr,
                                        options_.uses_daemon ? &daemon_ : nullptr, &pool_}) {
    if (executor == nullptr || places.empty()) continue;
    Requests left;
    for (const size_t place : places) left.push_back(requests[place]);
    executor->run(left, [&](size_t index, Json reply, std::string output) {
      requests[places.at(index)] = nullptr;
      receive(places[index], std::move(reply), std::move(output));
    });
    std::erase_if(places, [&](size_t place) { return requests[place] == nullptr; });
  }
}

cache::Roots JobRunner::find_roots() {
  if (needs_python_ && !python_roots_) {
    const Json request = messages::encode(make_request(messages::worker::FindRoots{}));
    ask_python({&request}, [&](size_t /*index*/, const Json& json, const std::string& /*output*/) {
      auto reply = messages::decode<Reply>(json);
      note_inputs(reply);
      if (!reply.problem)
        python_roots_ = messages::decode<messages::worker::Roots>(reply.result).roots;
    });
  }
  return cache::Roots(concatenate({{settings_.project}, python_roots_.value_or(Strings{})}));
}

void JobRunner::fetch_shared(std::vector<Pending>& pending) {
  cache::Server* server = cache::shared_server(console_);
  if (server == nullptr || pending.empty()) return;
  console_.show_progress(0, pending.size(), "asking the shared cache");
  const cache::Roots roots = find_roots();
  const Json context{tool_version(), python_identity().at("PYTHONOPTIMIZE"), roots.size(),
                     roots.portable(settings_.python)};
  std::vector<Pending*> asked;
  for (Pending& entry : pending) {
    if (!entry.job->is_cached) continue;
    const std::string program =
        entry.job->perform != nullptr ? results_.fingerprints().of(tool_path()).digest : "";
    entry.shared_key = cache::make_key(
        "shared job", {context, program, roots.portable(messages::encode(entry.job->request))});
    asked.push_back(&entry);
  }
  shared_.emplace(*server, results_, roots)
      .fetch(map_to_strings(asked, [](const Pending* entry) { return entry->shared_key; }),
             [&](size_t index, const Strings& sets, const Json& answer) {
               const Pending& entry = *asked[index];
               results_.add(entry.key, sets, answer);
               answers_[entry.key] = Answer(messages::decode<Reply>(answer));
               count(*entry.job, &Tally::cached);
               count(*entry.job, &Tally::shared);
             });
  std::erase_if(pending, [&](const Pending& entry) { return answers_[entry.key].has_arrived(); });
}

void JobRunner::keep(const Pending& entry, const Json& received, const std::string& output) {
  if (options_.is_verbose) console_.say(std::string(trim(entry.job->activity + "\n" + output)));
  count(*entry.job, &Tally::ran);
  auto reply = messages::decode<Reply>(received);
  const std::optional<Strings> sets = note_inputs(reply);
  // A failure is kept only if trying again could not end otherwise.
  const bool is_lasting = !reply.problem || reply.problem->is_lasting;
  if (sets && is_lasting && entry.job->is_cached) {
    const Json stored = messages::encode(reply);
    results_.add(entry.key, *sets, stored);
    if (shared_ && !entry.shared_key.empty()) shared_->offer(entry.shared_key, *sets, stored);
  }
  if (reply.problem) reply.problem->output = output;
  answers_[entry.key] = Answer(std::move(reply));
}

// Workers that only the followers would start can do their importing meanwhile.
std::vector<Json> JobRunner::early_imports(const std::vector<Pending>& pending) const {
  size_t followers = 0;
  for (const Pending& entry : pending) followers += entry.job->followers;
  std::vector<Json> imports;
  if (options_.uses_ray) return imports;
  while (pending.size() + imports.size() < std::min(followers, settings_.most_workers)) {
    messages::worker::Request request = make_request(messages::worker::Import{});
    request.setup = pending[imports.size() % pending.size()].job->request.setup;
    imports.push_back(messages::encode(request));
  }
  return imports;
}

void JobRunner::perform(std::vector<Pending> pending) {
  if (pending.empty()) return;
  // Python's jobs first, and those with the same imports together.
  std::multimap<std::pair<bool, std::string>, Pending> sorted;
  for (Pending& entry : pending) {
    const messages::worker::Setup& setup = entry.job->request.setup;
    const Json imports{messages::encode(setup.target), messages::encode(setup.source)};
    sorted.emplace(std::pair{entry.job->perform != nullptr, to_text(imports)}, std::move(entry));
  }
  pending.clear();
  std::vector<Json> requests;
  for (auto& [order, entry] : sorted) {
    if (entry.job->perform == nullptr) requests.push_back(messages::encode(entry.job->request));
    pending.push_back(std::move(entry));
  }

  size_t done = 0;
  console_.show_progress(0, pending.size(), pending.front().job->activity);
  const auto receive = [&](size_t index, const Json& reply, const std::string& output) {
    keep(pending[index], reply, output);
    console_.show_progress(++done, pending.size(), pending[index].job->activity);
  };
  const std::vector<Json> imports = early_imports(pending);
  Requests all;
  for (const Json& request : requests) all.push_back(&request);
  for (const Json& request : imports) all.push_back(&request);
  ask_python(all, [&](size_t index, const Json& json, const std::string& output) {
    if (index < requests.size()) return receive(index, json, output);
    auto reply = messages::decode<Reply>(json);
    note_inputs(reply);
  });
  run_in_forks(
      pending.size() - requests.size(), settings_,
      [&](size_t index) {
        const Job& job = *pending[requests.size() + index].job;
        return messages::encode(job.perform(job.request.arguments, settings_.project));
      },
      [&](size_t index, const Json& reply) { receive(requests.size() + index, reply, ""); });
  if (shared_) shared_->flush();
}

std::vector<Answer> JobRunner::run(const std::vector<Job>& jobs) {
  Strings keys;
  std::vector<Pending> pending;
  for (const Job& job : jobs) {
    needs_python_ |= job.perform == nullptr;
    const std::string& key = keys.emplace_back(cache::make_key(
        "job",
        {job.perform != nullptr ? native_context_ : context_, messages::encode(job.request)}));
    const auto [answer, is_new] = answers_.try_emplace(key);
    if (!is_new) continue;
    if (std::optional<Json> found = results_.find(key)) {
      answer->second = Answer(messages::decode<Reply>(*found));
      count(job, &Tally::cached);
    } else {
      pending.push_back({&job, key});
    }
  }
  fetch_shared(pending);
  perform(std::move(pending));
  console_.clear_progress();

  std::vector<Answer> answers;
  for (const std::string& key : keys) answers.push_back(answers_.at(key));
  return answers;
}

void JobRunner::forget_answers() {
  answers_.clear();
#ifdef __GLIBC__
  malloc_trim(0);  // or the libraries, which are too large for the gaps, would come on top
#endif
}

}  // namespace precast::worker

#include "worker/jobs.hpp"

#include <malloc.h>

#include <algorithm>
#include <numeric>

#include "base/installation.hpp"
#include "worker/forks.hpp"
#include "worker/interpreter.hpp"

namespace precast::worker {
namespace {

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
                                           python_identity(), messages::encode(settings_.python)})),
      native_context_(cache::stat_signature(tool_path())),
      results_(results),
      console_(console),
      ray_(settings_, options.jobs, results, console),
      daemon_(settings_, console),
      pool_(settings_) {}

void JobRunner::count(const Job& job, size_t Tally::* counter) {
  if (job.request.job.ends_with(".compile")) ++(compiles_.*counter);
}

// Moves the reply's inputs into the cache. Returns their sets, or nothing if a file has changed.
std::optional<Strings> JobRunner::take_inputs(Reply& reply) {
  Strings sets;
  for (const messages::worker::InputGroup& group : reply.inputs) {
    std::optional<std::string>& set = input_sets_[group.id];
    if (group.inputs) set = results_.add_input_set(*group.inputs);
    sets.push_back(set.value_or(""));
  }
  reply.inputs.clear();
  return contains(sets, "") ? std::nullopt : std::optional(sets);
}

void JobRunner::ask_python(Requests requests, const Receiver& receive) {
  std::vector<size_t> places(requests.size());
  std::iota(places.begin(), places.end(), 0);
  for (Executor* executor :
       std::initializer_list<Executor*>{options_.uses_daemon ? &daemon_ : nullptr, &pool_}) {
    if (executor == nullptr || places.empty()) continue;
    Requests left;
    for (const size_t place : places) left.push_back(requests[place]);
    executor->run(left, [&](size_t index, Reply reply, std::string output) {
      requests[places.at(index)] = nullptr;
      receive(places[index], std::move(reply), std::move(output));
    });
    std::erase_if(places, [&](size_t place) { return requests[place] == nullptr; });
  }
}

cache::Roots JobRunner::find_roots() {
  if (needs_python_ && !python_roots_) {
    const Request request = make_request(messages::worker::FindRoots{});
    ask_python({&request}, [&](size_t /*index*/, Reply reply, const std::string& /*output*/) {
      take_inputs(reply);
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
  const Json context{tool_version(), environment_variable("PYTHONOPTIMIZE"), roots.size(),
                     roots.portable(messages::encode(settings_.python))};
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
             [&](size_t index, const Strings& sets, Reply reply) {
               const Pending& entry = *asked[index];
               results_.add(entry.key, sets, reply);
               answers_[entry.key] = Answer(std::move(reply));
               count(*entry.job, &Tally::cached);
               count(*entry.job, &Tally::shared);
             });
  std::erase_if(pending, [&](const Pending& entry) { return answers_[entry.key].has_arrived(); });
}

void JobRunner::keep(const Pending& entry, Reply reply, const std::string& output) {
  if (options_.is_verbose) console_.say(std::string(trim(entry.job->activity + "\n" + output)));
  count(*entry.job, &Tally::ran);
  const std::optional<Strings> sets = take_inputs(reply);
  // A failure is kept only if trying again would give the same failure.
  const bool is_lasting = !reply.problem || reply.problem->is_lasting;
  if (sets && is_lasting && entry.job->is_cached) {
    results_.add(entry.key, *sets, reply);
    if (shared_ && !entry.shared_key.empty()) shared_->offer(entry.shared_key, *sets, reply);
  }
  if (reply.problem) reply.problem->output = output;
  answers_[entry.key] = Answer(std::move(reply));
  console_.show_progress(++done_jobs_, total_jobs_, entry.job->activity);
}

// Starts the workers that the following jobs will need, so that they import while these jobs run.
std::vector<Request> JobRunner::early_imports(const std::vector<Pending>& pending) const {
  size_t followers = 0;
  for (const Pending& entry : pending) followers += entry.job->followers;
  std::vector<Request> imports;
  if (options_.uses_ray) return imports;
  while (pending.size() + imports.size() < std::min(followers, settings_.most_workers)) {
    Request request = make_request(messages::worker::Import{});
    request.setup = pending[imports.size() % pending.size()].job->request.setup;
    imports.push_back(std::move(request));
  }
  return imports;
}

// Leaves the jobs that must run on this machine.
void JobRunner::run_on_ray(std::vector<Pending>& pending) {
  std::vector<const Pending*> sent;
  std::vector<const Job*> jobs;
  for (const Pending& entry : pending) {
    if (!entry.job->is_cached) continue;
    sent.push_back(&entry);
    jobs.push_back(entry.job);
  }
  try {
    ray_.run(jobs, [&](size_t index, Reply reply, const std::string& output) {
      count(*jobs.at(index), &Tally::on_ray);
      keep(*sent[index], std::move(reply), output);
    });
  } catch (const Error& error) {
    if (compiles_.on_ray == 0) throw;
    console_.report({.message = std::string(error.what()) + ", so the rest is compiled here",
                     .is_warning = true});
  }
  std::erase_if(pending, [&](const Pending& entry) { return answers_[entry.key].has_arrived(); });
}

// The Python jobs must come before the native ones.
void JobRunner::run_here(const std::vector<Pending>& pending) {
  Requests requests;
  for (const Pending& entry : pending) {
    if (entry.job->perform == nullptr) requests.push_back(&entry.job->request);
  }
  const size_t python_jobs = requests.size();
  const std::vector<Request> imports = early_imports(pending);
  for (const Request& request : imports) requests.push_back(&request);
  ask_python(requests, [&](size_t index, Reply reply, const std::string& output) {
    if (index < python_jobs) return keep(pending[index], std::move(reply), output);
    take_inputs(reply);
  });
  run_in_forks(
      pending.size() - python_jobs, settings_,
      [&](size_t index) {
        const Job& job = *pending[python_jobs + index].job;
        return job.perform(job.request.arguments, settings_.project);
      },
      [&](size_t index, Reply reply) { keep(pending[python_jobs + index], std::move(reply), ""); });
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
  for (auto& [order, entry] : sorted) pending.push_back(std::move(entry));

  done_jobs_ = 0;
  total_jobs_ = pending.size();
  console_.show_progress(0, total_jobs_, pending.front().job->activity);
  if (options_.uses_ray) run_on_ray(pending);
  run_here(pending);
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
    if (std::optional<Reply> found = results_.find(key)) {
      answer->second = Answer(std::move(*found));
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

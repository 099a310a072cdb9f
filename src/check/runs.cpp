#include "check/runs.hpp"

#include "check/requests.hpp"

namespace precast::check {
namespace {

struct Batch {
  Trial* trial;
  size_t first;
  size_t count;
};

Json request_of(const Batch& batch) {
  Json request = batch.trial->request;
  for (size_t i = batch.first; i < batch.first + batch.count; ++i) {
    Json& json = request["cases"].emplace_back(
        case_json(*batch.trial->subject.program, batch.trial->plan.cases[i].values));
    json["seed"] = i;
  }
  return request;
}

// Returns what is left to run.
std::vector<Batch> settle(const Batch& batch, Json reply, const std::string& output) {
  std::vector<Batch> left;
  std::vector<Json>& results = batch.trial->results;
  if (!reply.contains("error")) {
    const size_t done = reply.at("results").size();  // a fault on the GPU ends a process's use
    for (size_t i = 0; i < done; ++i) results[batch.first + i] = std::move(reply["results"][i]);
    if (done < batch.count) left.push_back({batch.trial, batch.first + done, batch.count - done});
    return left;
  }
  Json& error = reply["error"];
  const bool is_crash = error.at("kind") == "crash";
  if (is_crash && error.value("message", "").find("SIGALRM") != std::string::npos) {
    error.update({{"message", "it was stopped at the time limit"}, {"hint", "see --timeout"}});
  } else if (is_crash) {
    constexpr size_t most_bytes = 2000;
    error["details"] = output.substr(output.size() - std::min(output.size(), most_bytes));
  }
  for (size_t i = batch.first; i < batch.first + batch.count; ++i) {
    if (is_crash && batch.count > 1) left.push_back({batch.trial, i, 1});
    results[i] = {{"failure", error}};
  }
  return left;
}

}  // namespace

void run_trials(std::deque<Trial>& trials, size_t batch, worker::Pool& pool, Console& console) {
  std::vector<Batch> waiting;
  for (Trial& trial : trials) {
    const size_t count = trial.plan.cases.size();
    trial.results.resize(count);
    for (size_t first = 0; first < count; first += batch)
      waiting.push_back({&trial, first, std::min(batch, count - first)});
  }
  while (!waiting.empty()) {
    const std::vector<Batch> round = std::exchange(waiting, {});
    std::deque<worker::Request> requests;
    worker::Requests pointers;
    for (const Batch& each : round)
      pointers.push_back(
          &requests.emplace_back(messages::decode<worker::Request>(request_of(each))));
    size_t done = 0;
    pool.run(pointers, [&](size_t index, worker::Reply reply, const std::string& output) {
      console.show_progress(++done, round.size(), "testing " + round[index].trial->symbol);
      for (const Batch& rest : settle(round[index], std::move(reply.result), output))
        waiting.push_back(rest);
    });
  }
  console.clear_progress();
}

}  // namespace precast::check

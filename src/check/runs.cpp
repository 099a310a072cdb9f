#include "check/runs.hpp"

#include "check/requests.hpp"

namespace precast::check {
namespace {

struct Batch {
  EntryTest* test;
  size_t first;
  size_t count;
};

worker::Request request_of(const Batch& batch) {
  const EntryTest& test = *batch.test;
  messages::check::RunCases message = test.request;
  for (size_t i = batch.first; i < batch.first + batch.count; ++i) {
    message.cases.push_back(encode_case(*test.built.program, test.plan.cases[i].values));
    message.cases.back().seed = static_cast<int64_t>(i);
  }
  messages::worker::Request request = worker::make_request(message);
  request.setup = test.setup;
  return request;
}

// Returns the batches that are left to run.
std::vector<Batch> store_results(const Batch& batch, const messages::worker::Reply& reply,
                                 const std::string& output) {
  std::vector<Batch> left;
  std::vector<messages::check::CaseResult>& results = batch.test->results;
  if (!reply.problem) {
    const auto done = messages::decode<messages::check::CaseResults>(reply.result).results;
    const size_t count = done.size();
    for (size_t i = 0; i < count; ++i) results.at(batch.first + i) = done[i];
    // After a fault on the GPU, the rest needs a new process.
    if (count < batch.count) left.push_back({batch.test, batch.first + count, batch.count - count});
    return left;
  }
  messages::Problem problem = *reply.problem;
  const bool is_crash = problem.kind == messages::ProblemKind::crash;
  if (is_crash && problem.message.find("SIGALRM") != std::string::npos) {
    problem.message = "it was stopped at the time limit";
    problem.hint = "see --timeout";
  } else if (is_crash) {
    constexpr size_t most_bytes = 2000;
    problem.details = output.substr(output.size() - std::min(output.size(), most_bytes));
  }
  for (size_t i = batch.first; i < batch.first + batch.count; ++i) {
    if (is_crash && batch.count > 1) left.push_back({batch.test, i, 1});
    results[i] = {.problem = problem};
  }
  return left;
}

}  // namespace

void run_tests(std::deque<EntryTest>& tests, size_t batch_size, worker::Pool& pool,
               Console& console) {
  std::vector<Batch> waiting;
  for (EntryTest& test : tests) {
    const size_t count = test.plan.cases.size();
    test.results.resize(count);
    for (size_t first = 0; first < count; first += batch_size)
      waiting.push_back({&test, first, std::min(batch_size, count - first)});
  }
  while (!waiting.empty()) {
    const std::vector<Batch> round = std::exchange(waiting, {});
    std::deque<worker::Request> requests;
    worker::Requests pointers;
    for (const Batch& each : round) pointers.push_back(&requests.emplace_back(request_of(each)));
    size_t done = 0;
    pool.run(pointers, [&](size_t index, const worker::Reply& reply, const std::string& output) {
      console.show_progress(++done, round.size(), "testing " + round[index].test->symbol);
      for (const Batch& rest : store_results(round[index], reply, output)) waiting.push_back(rest);
    });
  }
  console.clear_progress();
}

}  // namespace precast::check

#include "worker/pool.hpp"

#include <algorithm>

namespace precast::worker {

void Pool::dispatch() {
  for (size_t i = 0; i < queues_.size(); ++i) {
    Queue& queue = queues_[i];
    if (queue.current) continue;
    if (queue.remaining() == 0) {
      Queue& busiest = *std::max_element(
          queues_.begin(), queues_.end(),
          [](const Queue& a, const Queue& b) { return a.remaining() < b.remaining(); });
      if (busiest.remaining() == 0) continue;
      queue.end = busiest.end;
      queue.next = busiest.end -= (busiest.remaining() + 1) / 2;
    }
    if (!workers_[i] && supply_) workers_[i] = supply_();
    if (!workers_[i]) workers_[i] = std::make_unique<Worker>(settings_);
    workers_[i]->give(*requests_[queue.next]);
    queue.current = queue.next++;
  }
}

void Pool::begin(Requests requests) {
  requests_ = std::move(requests);
  unanswered_ = requests_.size();
  queues_.resize(std::min(settings_.most_workers, unanswered_));
  for (size_t i = 0; i < queues_.size(); ++i)
    queues_[i] = {i * unanswered_ / queues_.size(), (i + 1) * unanswered_ / queues_.size()};
  workers_.resize(std::max(workers_.size(), queues_.size()));
  dispatch();
}

void Pool::advance(const Receiver& receive) {
  for (size_t i = 0; i < queues_.size(); ++i) {
    std::optional<Reply> reply =
        queues_[i].current ? workers_[i]->collect(settings_.job_seconds) : std::nullopt;
    if (!reply) continue;
    --unanswered_;
    const size_t request = std::exchange(queues_[i].current, {}).value_or(0);
    std::string output = workers_[i]->take_output();
    dispatch();  // first, so that it works while its reply is stored
    receive(request, std::move(*reply), std::move(output));
  }
}

std::vector<pollfd> Pool::waits() const {
  std::vector<pollfd> waits;
  for (size_t i = 0; i < queues_.size(); ++i) {
    if (queues_[i].current) waits.push_back(workers_[i]->wait());
  }
  return waits;
}

void Pool::run(const Requests& requests, const Receiver& receive) {
  for (begin(requests); is_busy(); advance(receive)) wait_for(waits());
}

std::vector<std::unique_ptr<Worker>> Pool::give_up_idle_workers() {
  begin({});
  std::erase_if(workers_, [](const auto& worker) { return !worker || !worker->is_idle(); });
  return std::exchange(workers_, {});
}

Answer Pool::ask(const Request& request) {
  Answer answer;
  run({&request}, [&](size_t /*index*/, Reply reply, const std::string& output) {
    if (reply.problem) reply.problem->output = output;
    answer = Answer(std::move(reply));
  });
  return answer;
}

Answer ask_interpreter(const Request& request) {
  Answer answer = Pool(plain_settings()).ask(request);
  if (answer.problem() != nullptr) throw machine_lacks(answer.problem()->message);
  return answer;
}

Settings plain_settings() { return {fs::current_path()}; }

}  // namespace precast::worker

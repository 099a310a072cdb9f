#include "worker/pool.hpp"

#include <algorithm>

namespace precast::worker {

void Pool::dispatch() {
  for (size_t i = 0; i < lanes_.size(); ++i) {
    Lane& lane = lanes_[i];
    if (lane.current) continue;
    if (lane.remaining() == 0) {
      Lane& busiest = *std::max_element(
          lanes_.begin(), lanes_.end(),
          [](const Lane& a, const Lane& b) { return a.remaining() < b.remaining(); });
      if (busiest.remaining() == 0) continue;
      lane.end = busiest.end;
      lane.next = busiest.end -= (busiest.remaining() + 1) / 2;
    }
    if (!workers_[i] && supply_) workers_[i] = supply_();
    if (!workers_[i]) workers_[i] = std::make_unique<Worker>(settings_);
    workers_[i]->give(*requests_[lane.next]);
    lane.current = lane.next++;
  }
}

void Pool::begin(Requests requests) {
  requests_ = std::move(requests);
  unanswered_ = requests_.size();
  lanes_.resize(std::min(settings_.most_workers, unanswered_));
  for (size_t i = 0; i < lanes_.size(); ++i)
    lanes_[i] = {i * unanswered_ / lanes_.size(), (i + 1) * unanswered_ / lanes_.size()};
  workers_.resize(std::max(workers_.size(), lanes_.size()));
  dispatch();
}

void Pool::advance(const Receiver& receive) {
  for (size_t i = 0; i < lanes_.size(); ++i) {
    std::optional<Json> reply =
        lanes_[i].current ? workers_[i]->collect(settings_.job_seconds) : std::nullopt;
    if (!reply) continue;
    --unanswered_;
    const size_t request = std::exchange(lanes_[i].current, {}).value_or(0);
    std::string output = workers_[i]->take_output();
    dispatch();  // first, so that it works while its reply is stored
    receive(request, std::move(*reply), std::move(output));
  }
}

std::vector<pollfd> Pool::waits() const {
  std::vector<pollfd> waits;
  for (size_t i = 0; i < lanes_.size(); ++i) {
    if (lanes_[i].current) waits.push_back(workers_[i]->wait());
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

Json Pool::ask(const Json& request) {
  Json answer;
  run({&request}, [&](size_t /*index*/, Json reply, const std::string& /*output*/) {
    answer = std::move(reply);
  });
  return answer;
}

Answer Pool::ask(const messages::worker::Request& request) {
  const Json encoded = messages::encode(request);
  Answer answer;
  run({&encoded}, [&](size_t /*index*/, const Json& json, const std::string& output) {
    auto reply = messages::decode<messages::worker::Reply>(json);
    if (reply.problem) reply.problem->output = output;
    answer = Answer(std::move(reply));
  });
  return answer;
}

Answer ask_interpreter(const messages::worker::Request& request) {
  Answer answer = Pool(plain_settings()).ask(request);
  if (answer.problem() != nullptr) throw machine_lacks(answer.problem()->message);
  return answer;
}

Settings plain_settings() {
  return {fs::current_path(), {{"path", Json::array()}, {"env", Json::object()}}};
}

Json ask_interpreter(const Json& request) {
  Json answer = Pool(plain_settings()).ask(request);
  if (answer.contains("error")) throw machine_lacks(answer["error"].at("message"));
  return answer;
}

}  // namespace precast::worker

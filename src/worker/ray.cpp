#include "worker/ray.hpp"

#include <fcntl.h>

#include "base/installation.hpp"
#include "worker/interpreter.hpp"

namespace precast::worker {
namespace {

messages::ray::Batch make_batch(const std::vector<const Job*>& jobs,
                                const cache::Results& results) {
  messages::ray::Batch batch;
  for (const Job* job : jobs)
    batch.jobs.push_back({job->request, job->perform != nullptr, job->folders});
  for (const auto& [input, role] : results.roles()) {
    if (role.is_source()) cache::field_for(input.aspect, batch.sources).push_back(input.name);
  }
  return batch;
}

}  // namespace

Ray::Ray(Settings settings, size_t most_jobs, const cache::Results& results, Console& console)
    : settings_(std::move(settings)), most_jobs_(most_jobs), results_(results), console_(console) {}

Connection Ray::start() {
  log_path_ = scratch_.emplace().path() / "output";
  const FileDescriptor log(open(log_path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  auto [ours, theirs] = make_socket_pair();
  process_.emplace(Command{{find_python(), "-B", resource_folder("python") / "precast_ray.py"},
                           settings_.project,
                           worker_environment()},
                   log.get(), theirs.get());
  Connection channel(std::move(ours));
  channel.send(
      messages::ray::Start{settings_.python, tool_path(), most_jobs_, settings_.job_seconds});
  return channel;
}

messages::ray::Event Ray::next_event(Connection& channel) const {
  for (; true; wait_for({channel.wait()})) {
    if (const std::optional<Json> message = channel.receive())
      return messages::decode<messages::ray::Event>(*message);
    if (!channel.is_closed()) continue;
    throw machine_lacks("the link to the Ray cluster has ended",
                        "check `ray status`, or build without --executor",
                        try_read_file(log_path_).value_or(""));
  }
}

void Ray::run(const std::vector<const Job*>& jobs, const Receiver& receive) {
  if (jobs.empty()) return;
  if (!scratch_) channel_ = start();
  if (!channel_) return;
  // It is put back only after a whole batch, so that any failure closes it.
  Connection channel = std::move(*channel_);
  channel_.reset();
  channel.send(make_batch(jobs, results_));
  while (true) {
    messages::ray::Event event = next_event(channel);
    if (auto* finished = std::get_if<messages::worker::Finished>(&event)) {
      receive(finished->index, std::move(finished->reply), std::move(finished->output));
    } else if (const auto* notice = std::get_if<messages::ray::Notice>(&event)) {
      console_.report({.message = notice->warning, .hint = notice->hint, .is_warning = true});
    } else if (const auto* failed = std::get_if<messages::ray::Failure>(&event)) {
      throw machine_lacks(failed->failure, failed->hint, failed->details);
    } else {
      break;
    }
  }
  channel_ = std::move(channel);
}

}  // namespace precast::worker

#include "worker/ray.hpp"

#include <fcntl.h>

#include "base/installation.hpp"
#include "worker/interpreter.hpp"

namespace precast::worker {
namespace {

// What the jobs so far have used, as lists of names by aspect.
Json known_inputs(const cache::Results& results) {
  Json known{{"sources", Json::object()}, {"local", Json::object()}, {"inputs", results.inputs()}};
  for (const auto& [input, role] : results.roles()) {
    const std::string_view aspect = cache::aspect_names.at(static_cast<size_t>(input.aspect));
    if (role.is_source()) known["sources"][aspect].push_back(input.name);
    if (!role.is_portable) known["local"][aspect].push_back(input.name);
  }
  return known;
}

}  // namespace

Ray::Ray(Settings settings, size_t most_jobs, const cache::Results& results, Console& console)
    : settings_(std::move(settings)), most_jobs_(most_jobs), results_(results), console_(console) {}

void Ray::start() {
  const fs::path log_path = scratch_.emplace().path() / "output";
  const FileDescriptor log(open(log_path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  auto [ours, theirs] = make_socket_pair();
  process_.emplace(Command{{find_python(), "-B", resource_folder("python") / "precast_ray.py"},
                           settings_.project,
                           worker_environment()},
                   log.get(), theirs.get());
  channel_.emplace(std::move(ours));
  channel_->send({{"python", settings_.python},
                  {"most_jobs", most_jobs_},
                  {"job_seconds", settings_.job_seconds}});
}

Json Ray::next_message() {
  for (; channel_ && scratch_; wait_for({channel_->wait()})) {
    if (std::optional<Json> message = channel_->receive()) return std::move(*message);
    if (!channel_->is_closed()) continue;
    return {{"failure", "the link to the Ray cluster has ended"},
            {"hint", "check `ray status`, or build without --executor"},
            {"details", try_read_file(scratch_->path() / "output").value_or("")}};
  }
  return {};
}

void Ray::run(const Requests& requests, const Receiver& receive) {
  std::vector<size_t> places;
  Json batch = known_inputs(results_);
  for (size_t i = 0; i < requests.size(); ++i) {
    if (requests[i]->at("job") != "triton.compile") continue;
    places.push_back(i);
    batch["requests"].push_back(*requests[i]);
  }
  if (places.empty()) return;
  if (!process_) start();
  if (channel_) channel_->send(batch);
  for (Json message; !(message = next_message()).empty();) {
    if (message.contains("reply")) {
      ++answered_;
      receive(places.at(message.at("index")), std::move(message["reply"]), message.at("output"));
    } else if (message.contains("warning")) {
      console_.report(
          {.message = message["warning"], .hint = message.at("hint"), .is_warning = true});
    } else if (answered_ == 0) {
      throw machine_lacks(message.at("failure"), message.at("hint"), message.value("details", ""));
    } else {
      console_.report(
          {.message = message.at("failure").get<std::string>() + ", so the rest is compiled here",
           .is_warning = true});
      channel_.reset();
    }
  }
}

}  // namespace precast::worker

// One job of a build. A Python worker runs it, unless it is a native job, which the tool runs
// itself.
#pragma once

#include "base/files.hpp"
#include "worker/answer.hpp"

namespace precast::worker {

using NativeFunction = Reply (*)(const Json& arguments, const fs::path& project);

struct Job {
  Request request;
  std::string activity{};            // for the progress line
  NativeFunction perform = nullptr;  // set by `native_job`
  // False for a job that is run for the files that it writes. It always runs on this machine.
  bool is_cached = true;
  size_t followers = 0;  // about how many jobs with the same imports come once it is answered
  // Relative folders outside the project from which a Ray node may be sent this job's sources. The
  // folder of the request's `source` need not be listed.
  Strings folders{};
};

namespace detail {

bool register_native_job(std::string_view name, NativeFunction function) noexcept;

template <typename Message, auto function>
Reply decode_and_run(const Json& arguments, const fs::path& project) {
  return function(messages::decode<Message>(arguments), project);
}

// It is initialised as the program starts, so that `run_native_job` knows every native job.
template <typename Message, auto function>
inline const bool is_registered =
    register_native_job(Message::job, decode_and_run<Message, function>);

}  // namespace detail

// `function` takes the message and the project's folder, and returns a Reply. It runs in a fork.
template <auto function, typename Message>
Job native_job(const Message& message) {
  (void)detail::is_registered<Message, function>;
  return {.request = make_request(message), .perform = detail::decode_and_run<Message, function>};
}

// The hidden command by which a Ray node runs a native job in the working folder. It reads a
// Request from standard input, and prints the Reply.
constexpr std::string_view native_job_command = "run-native-job";
void run_native_job();

}  // namespace precast::worker

#include "worker/job.hpp"

#include <unistd.h>

#include "worker/forks.hpp"

namespace precast::worker {
namespace {

std::map<std::string_view, NativeFunction>& native_functions() {
  static std::map<std::string_view, NativeFunction> functions;
  return functions;
}

}  // namespace

bool detail::register_native_job(std::string_view name, NativeFunction function) noexcept {
  return native_functions().emplace(name, function).second;
}

void run_native_job() {
  std::string text;
  read_to_end(STDIN_FILENO, [&](std::string_view chunk) { text += chunk; });
  const auto request = messages::decode<Request>(parse_or_discard(text));
  const auto found = native_functions().find(request.job);
  if (found == native_functions().end())
    throw wrong_input({}, "there is no native job `" + request.job + "`");
  run_in_forks(
      1, {}, [&](size_t /*index*/) { return found->second(request.arguments, fs::current_path()); },
      [](size_t /*index*/, const Reply& reply) {
        write_all(STDOUT_FILENO, to_text(messages::encode(reply)));
      });
}

}  // namespace precast::worker

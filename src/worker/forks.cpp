#include "worker/forks.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "base/error.hpp"
#include "base/process.hpp"
#include "base/signals.hpp"

namespace precast::worker {
namespace {

Json reply_of(const std::function<Json(size_t)>& work, size_t index) {
  try {
    return work(index);
  } catch (const Error& error) {
    const Diagnostic& first = error.diagnostics().front();
    return {{"error",
             {{"kind", error.status() == ExitStatus::machine_lacks ? "missing_package" : "refused"},
              {"message", first.message},
              {"hint", first.hint},
              {"details", first.details}}}};
  } catch (const std::exception& error) {
    return {{"error", {{"kind", "crash"}, {"message", error.what()}}}};
  }
}

class Fork {
 public:
  Fork(const std::function<Json(size_t)>& work, size_t its_index) : index(its_index) {
    auto [from_child, to_parent] = make_pipe();
    reader = std::move(from_child);
    id_ = fork();
    if (id_ < 0) throw machine_lacks("cannot start a process");
    if (id_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    write_all(to_parent.get(), to_text(reply_of(work, index)));
    _exit(0);
  }
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;
  // SIGTERM lets it stop its own children, and remove its files.
  ~Fork() {
    kill(id_, SIGTERM);
    while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  [[nodiscard]] Json take_reply() const {
    std::string text;
    read_to_end(reader.get(), [&](std::string_view chunk) { text += chunk; });
    const Json reply = Json::parse(text, nullptr, false);
    return reply.is_object()
               ? reply
               : Json{{"error", {{"kind", "crash"}, {"message", "its job was killed"}}}};
  }

  size_t index;
  FileDescriptor reader;

 private:
  pid_t id_ = -1;
};

}  // namespace

void run_in_forks(size_t count, size_t most_at_once, const std::function<Json(size_t)>& work,
                  const std::function<void(size_t, Json)>& receive) {
  std::list<Fork> running;
  for (size_t next = 0; next < count || !running.empty();) {
    while (next < count && running.size() < most_at_once) running.emplace_back(work, next++);
    std::vector<pollfd> waiting;
    for (const Fork& child : running) waiting.push_back({child.reader.get(), POLLIN, 0});
    poll(waiting.data(), waiting.size(), -1);
    throw_if_interrupted();
    auto child = running.begin();
    for (const pollfd& event : waiting) {
      if (event.revents != 0) receive(child->index, child->take_reply());
      child = event.revents != 0 ? running.erase(child) : std::next(child);
    }
  }
}

}  // namespace precast::worker

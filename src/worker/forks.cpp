#include "worker/forks.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <list>

#include "base/error.hpp"
#include "base/leftovers.hpp"
#include "base/process.hpp"
#include "worker/connection.hpp"

namespace precast::worker {
namespace {

Reply reply_of(const std::function<Reply(size_t)>& work, size_t index) {
  try {
    return work(index);
  } catch (const Error& error) {
    const Diagnostic& first = error.diagnostics().front();
    const auto kind = error.status() == ExitStatus::machine_lacks
                          ? messages::ProblemKind::missing_package
                          : messages::ProblemKind::refused;
    return {.problem = messages::Problem{kind, first.message, first.hint, first.details}};
  } catch (const std::exception& error) {
    return crash_reply(error.what());
  }
}

class Fork {
 public:
  Fork(const std::function<Reply(size_t)>& work, size_t its_index) : index(its_index) {
    auto [from_child, to_parent] = make_pipe();
    reader = std::move(from_child);
    id_ = fork();
    if (id_ < 0) throw machine_lacks("cannot start a process");
    if (id_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    write_all(to_parent.get(), to_text(messages::encode(reply_of(work, index))));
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

  [[nodiscard]] Reply take_reply() const {
    std::string text;
    read_to_end(reader.get(), [&](std::string_view chunk) { text += chunk; });
    std::optional<Reply> reply = messages::try_decode<Reply>(parse_or_discard(text));
    return reply ? std::move(*reply) : crash_reply("its job was killed");
  }

  [[nodiscard]] pollfd wait() const { return {reader.get(), POLLIN, 0}; }

  size_t index;
  FileDescriptor reader;
  Stopwatch age;

 private:
  pid_t id_ = -1;
};

}  // namespace

void run_in_forks(size_t count, const Settings& settings, const std::function<Reply(size_t)>& work,
                  const std::function<void(size_t, Reply)>& receive) {
  if (count > 0) start_janitor();
  std::list<Fork> running;
  for (size_t next = 0; next < count || !running.empty();) {
    while (next < count && running.size() < settings.most_workers)
      running.emplace_back(work, next++);
    std::vector<pollfd> waits;
    for (const Fork& child : running) waits.push_back(child.wait());
    wait_for(waits);
    running.remove_if([&](const Fork& child) {
      pollfd event = child.wait();
      const bool has_replied = poll(&event, 1, 0) > 0;
      if (!has_replied && (settings.job_seconds == 0 || child.age.seconds() < settings.job_seconds))
        return false;
      receive(child.index, has_replied ? child.take_reply() : timeout_reply(settings.job_seconds));
      return true;
    });
  }
}

}  // namespace precast::worker

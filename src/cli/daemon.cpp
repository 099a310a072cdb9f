#include <fmt/format.h>

#include "cli/output.hpp"
#include "cli/services.hpp"

namespace precast::cli {
namespace {

Json running_daemon_json(const messages::daemon::Status& status) {
  return {{"is_running", true},
          {"pid", status.pid},
          {"socket", status.socket},
          {"python", status.python},
          {"version", status.version},
          {"warm_workers", status.warm_workers},
          {"most_workers", status.most_workers},
          {"commands", status.commands},
          {"jobs", status.jobs},
          {"idle_timeout", status.idle_timeout}};
}

}  // namespace

void run_daemon_start(const Context& context, worker::daemon::Limits limits) {
  if (limits.most_workers == 0) limits.most_workers = build::processor_count();
  const auto [status, was_running] = worker::daemon::start(limits);
  if (context.wants_json) {
    Json json = running_daemon_json(status);
    json["was_running"] = was_running;
    return print_json(json);
  }
  context.console->say(fmt::format(
      "{} process {}", was_running ? "the daemon runs already, as" : "started", status.pid));
}

void run_daemon_stop(const Context& context) {
  const bool was_running = worker::daemon::stop();
  if (context.wants_json) return print_json({{"is_running", false}, {"was_running", was_running}});
  context.console->say(was_running ? "stopped" : "no daemon runs for this interpreter");
}

ExitStatus run_daemon_status(const Context& context) {
  const std::optional<messages::daemon::Status> status = worker::daemon::status();
  if (context.wants_json) {
    print_json(status ? running_daemon_json(*status) : Json{{"is_running", false}});
  } else if (!status) {
    print_line("no daemon runs for this interpreter");
  } else {
    print_table({{"process", std::to_string(status->pid)},
                 {"socket", status->socket},
                 {"python", status->python},
                 {"warm workers",
                  fmt::format("{} of at most {}", status->warm_workers, status->most_workers)},
                 {"commands now", std::to_string(status->commands)},
                 {"jobs served", std::to_string(status->jobs)},
                 {"leaves after", fmt::format("{} idle seconds", status->idle_timeout)}},
                0);
  }
  return status ? ExitStatus::success : ExitStatus::failed;
}

}  // namespace precast::cli

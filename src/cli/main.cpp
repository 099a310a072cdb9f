#include "base/installation.hpp"
#include "base/signals.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "worker/job.hpp"

namespace precast::cli {
namespace {

// CLI11 takes them last first, and has no short flags of two letters.
Strings prepare(const Strings& words) {
  Strings prepared = words;
  for (std::string& word : prepared) {
    if (word == "--") break;  // the rest is a command of the user's
    if (word == "-ns") word = "--num-stages";
    if (word == "-on") word = "--out-name";
  }
  return {prepared.rbegin(), prepared.rend()};
}

void parse_and_run(const Strings& words, Arguments& in) {
  if (words.size() == 1 && words[0] == worker::native_job_command) return worker::run_native_job();
  CLI::App app("Turns GPU kernels written in Python into a native library with a C interface.",
               "precast");
  app.set_version_flag("--version", "precast " + std::string(tool_version()));
  app.add_option("-C,--directory", in.context.directory, "The manifest's folder, or the manifest");
  app.add_flag("--json", in.context.wants_json, "Print data as JSON");
  app.fallthrough();
  app.require_subcommand(0, 1);
  add_project_commands(app, in);
  add_recording_command(app, in);
  add_testing_commands(app, in);
  add_timing_commands(app, in);
  add_generating_command(app, in);
  add_triton_commands(app, in);
  add_service_commands(app, in.context, in.status);
  add_editor_commands(app, in);
  try {
    app.parse(prepare(words));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    if (!app.get_subcommands().empty() || app.remaining().empty()) {
      throw wrong_input({}, error.what(), "--help lists the options");
    }
    const Strings known =
        map_to_strings(app.get_subcommands({}), [](const CLI::App* c) { return c->get_name(); });
    throw wrong_input({}, "unknown command `" + app.remaining().front() + "`",
                      suggest(app.remaining().front(), known));
  }
  if (app.get_subcommands().empty()) {
    in.context.console->say(app.help());
    in.status = ExitStatus::wrong_input;
  }
}

ExitStatus run(const Strings& words) {
  Console console;
  Arguments in{{&console}};
  try {
    try {
      parse_and_run(words, in);
    } catch (const fs::filesystem_error& error) {
      throw machine_lacks(error.what());
    }
    throw_if_interrupted();
    return in.status;
  } catch (const Error& error) {
    for (const Diagnostic& diagnostic : error.diagnostics()) console.report(diagnostic);
    if (in.context.wants_json) print_json(error_json(error));
    return error.status();
  }
}

}  // namespace
}  // namespace precast::cli

int main(int argc, char** argv) {
  precast::catch_termination_signals();
  try {
    return static_cast<int>(precast::cli::run({argv + 1, argv + argc}));
  } catch (const precast::Interrupted& interruption) {
    precast::die_of(interruption);
  } catch (const std::exception& error) {
    precast::Console().report(
        {.message = std::string("internal error: ") + error.what(),
         .hint = "this is a bug in Precast; please report it with your manifest"});
    return static_cast<int>(precast::ExitStatus::failed);
  }
}

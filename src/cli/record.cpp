#include "record/record.hpp"

#include <fmt/format.h>

#include "cli/options.hpp"
#include "cli/output.hpp"

namespace precast::cli {
namespace {

Json record_json(const record::Report& report) {
  Json tables = Json::array();
  for (const record::TableReport& table : report.tables) {
    tables.push_back({{"name", table.name},
                      {"new", table.is_new},
                      {"calls", table.call_count},
                      {"guesses", table.guesses}});
    if (table.builds) tables.back()["builds"] = *table.builds;
  }
  Json json = error_json(Error(report.problems.status(), report.problems.all()));
  json["ok"] = !report.problems.has_failed();
  json["functions"] = tables;
  if (!report.manifest.empty()) json["manifest"] = report.manifest.string();
  return json;
}

ExitStatus run_record(const Context& context, const record::Options& options) {
  Console& console = *context.console;
  const record::Report report =
      record::record_calls(context.directory, context.targets, options, context.session, console);
  for (const record::TableReport& table : report.tables) {
    console.say(fmt::format("{} [function.{}], from {}{}", table.is_new ? "added" : "updated",
                            table.name, count_of(table.call_count, "different call"),
                            table.builds.value_or(false) ? "; it builds" : ""));
    for (const std::string& guess : table.guesses) console.say("  - " + guess);
  }
  for (const Diagnostic& problem : report.problems.all()) console.report(problem);
  if (!report.manifest.empty()) console.say("wrote " + display_path(report.manifest));
  if (context.wants_json) print_json(record_json(report));
  return report.problems.status();
}

}  // namespace

void add_recording_command(CLI::App& app, Arguments& in) {
  using messages::record::Device;
  using messages::record::Saving;
  const auto options = std::make_shared<record::Options>();
  CLI::App* command = add_compiling_command(
      app, "record", "Watch a script's calls, and write them into the manifest", in.context);
  command->get_option("--target")->description("For a new manifest, and for the stand-in device");
  command
      ->add_option("-f,--function", options->functions,
                   "file.py:name or package.module:name; repeat it for more")
      ->allow_extra_args(false)
      ->required();
  command->add_option("command", options->command, "After --, the command that makes the calls")
      ->required();
  command
      ->add_option_function<std::string>(
          "--device",
          [options](const std::string& name) {
            options->device = name == "cpu" ? Device::cpu : Device::gpu;
          },
          "With cpu, the script runs on a stand-in. The default is the GPU, if there is one")
      ->check(CLI::IsMember({"gpu", "cpu"}));
  command->add_flag("--skip-kernels{false}", options->runs_kernels,
                    "On the stand-in, do not run kernels. This is faster, and their results are "
                    "not valid");
  CLI::Option* saves_all = command->add_flag_callback(
      "--save-inputs", [options] { options->saving = Saving::everything; },
      "Save every input of a few calls, and not only of those that take indices");
  command
      ->add_flag_callback(
          "--no-save-inputs", [options] { options->saving = Saving::nothing; },
          "Save the content of no tensor")
      ->excludes(saves_all);
  command->callback([&in, options] { in.status = run_record(in.context, *options); });
}

}  // namespace precast::cli

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace precast::cli {

void run_build(const Context& context, const build::BuildOptions& options) {
  const build::Project project = build::open_project(context.directory, context.targets);
  const build::BuildReport report =
      build::build_library(project, options, context.session, *context.console);
  if (context.wants_json) {
    print_json({{"ok", true},
                {"library", project.manifest.name},
                {"files", map_to_strings(report.files,
                                         [&](const std::string& f) { return report.out / f; })},
                {"variants", report.variants},
                {"compiled", report.compiled},
                {"cached", report.cached},
                {"was_current", report.was_current}});
    return;
  }
  const std::string what = fmt::format("{} in {}", project.manifest.name, display_path(report.out));
  context.console->say(report.was_current
                           ? what + " is up to date"
                           : fmt::format("built {}: {} ({} compiled, {} from the cache)", what,
                                         count_of(report.variants, "variant"), report.compiled,
                                         report.cached));
}

}  // namespace precast::cli

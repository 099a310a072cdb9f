#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace precast::cli {

ExitStatus run_test(const Context& context, const check::TestOptions& options, bool is_strict) {
  const bool is_cpu = options.device == check::DeviceKind::cpu;
  build::Outcomes outcomes;
  Json data{{"device", is_cpu ? "cpu" : "gpu"},
            {"binaries_ran", !is_cpu},
            {"entry_points", Json::array()}};
  for (const fs::path& place : context.places()) {
    outcomes.guard(display_path(build::manifest_path_of(place)), "declarations", [&] {
      check::test_project(build::open_project(place, context.targets), options, context.session,
                          *context.console, outcomes, data);
    });
  }
  const std::vector<build::Outcome>& all = outcomes.all();
  if (is_strict && std::any_of(all.begin(), all.end(), [](const auto& o) { return o.is_skipped; }))
    outcomes.diagnostics.add(failure("something was skipped, and --strict allows nothing to be"));
  if (is_cpu) {
    outcomes.remark =
        "On the CPU: the launchers ran, and Triton's interpreter ran the kernels' source. The "
        "binaries themselves did not run.";
  } else if (data.contains("gpu")) {
    outcomes.remark = "On " + data["gpu"].get<std::string>() + ".";
  }
  return conclude(context, "test", outcomes, std::move(data), true);
}

}  // namespace precast::cli

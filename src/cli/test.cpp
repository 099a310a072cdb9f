#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace precast::cli {
namespace {

Json entry_json(const check::EntryReport& entry) {
  Json cases = Json::array();
  for (const check::CaseReport& each : entry.cases) {
    cases.push_back({{"call", each.call},
                     {"variant", each.variant},
                     {"ok", !each.failure},
                     {"skipped", each.is_skipped}});
    if (each.failure) cases.back()["message"] = *each.failure;
  }
  Json variants = Json::array();
  for (const check::VariantReport& variant : entry.variants) {
    variants.push_back({{"name", variant.name}, {"reached", !variant.obstacle}});
    if (variant.obstacle) variants.back()["reason"] = *variant.obstacle;
  }
  return {{"manifest", entry.manifest},
          {"symbol", entry.symbol},
          {"target", entry.target->name},
          {"cases", cases},
          {"variants", variants}};
}

Json test_json(const check::TestReport& report, bool is_cpu) {
  Json entries = Json::array();
  for (const check::EntryReport& entry : report.entry_points) entries.push_back(entry_json(entry));
  Json json{
      {"device", is_cpu ? "cpu" : "gpu"}, {"binaries_ran", !is_cpu}, {"entry_points", entries}};
  if (report.gpu) json["gpu"] = *report.gpu;
  return json;
}

}  // namespace

ExitStatus run_test(const Context& context, const check::TestOptions& options, bool is_strict) {
  const bool is_cpu = options.device == check::DeviceKind::cpu;
  build::Outcomes outcomes;
  check::TestReport report;
  for (const fs::path& place : context.places()) {
    outcomes.guard(display_path(build::manifest_path_of(place)), "declarations", [&] {
      check::test_project(build::open_project(place, context.targets), options, context.session,
                          *context.console, outcomes, report);
    });
  }
  const std::vector<build::Outcome>& all = outcomes.all();
  if (is_strict && std::any_of(all.begin(), all.end(), [](const auto& o) { return o.is_skipped; }))
    outcomes.diagnostics.add(failure("something was skipped, and --strict allows nothing to be"));
  if (is_cpu) {
    outcomes.remark =
        "On the CPU: the launchers ran, and Triton's interpreter ran the kernels' source. The "
        "binaries themselves did not run.";
  } else if (report.gpu) {
    outcomes.remark = "On " + *report.gpu + ".";
  }
  return conclude(context, "test", outcomes, test_json(report, is_cpu), true);
}

}  // namespace precast::cli

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "tune/bundle.hpp"
#include "tune/journal.hpp"
#include "tune/results/picks.hpp"

namespace precast::cli {
namespace {

const tune::Candidate* shipped_at(const std::vector<tune::Pick>& picks, const tune::Site& site,
                                  const tune::Sizes& sizes) {
  for (const tune::Pick& pick : picks) {
    if (contains(pick.measured_at, sizes)) return pick.by_launch.at(site.launch);
  }
  return nullptr;
}

void add_rows(const tune::Results& results, const tune::Site& site, Json& rows,
              Diagnostics& problems) {
  const std::vector<tune::Pick> picks = tune::pick_settings(results, site.entry, site.target);
  const std::string name = site.launch.empty() ? site.entry : site.entry + ": " + site.launch;
  for (size_t i = 0; i < site.sizes.size(); ++i) {
    const tune::Candidate* shipped = shipped_at(picks, site, site.sizes[i]);
    if (shipped == nullptr) continue;
    const tune::Timing& timing = shipped->timings[i];
    const auto untuned =
        std::find_if(site.candidates.begin(), site.candidates.end(),
                     [&](const tune::Candidate& c) { return c.timings[i].microseconds > 0; });
    rows.push_back({{"name", name},
                    {"sizes", site.sizes[i]},
                    {"setting", shipped->setting},
                    {"microseconds", timing.microseconds},
                    {"spread", timing.spread},
                    {"gain", untuned->timings[i].microseconds / timing.microseconds}});
  }
  for (const tune::Candidate& candidate : site.candidates) {
    std::set<std::string> reasons{"", "it does not take this call",
                                  "it takes none of the examples"};
    for (const tune::Timing& timing : candidate.timings) {
      if (!reasons.insert(timing.dropped).second) continue;
      problems.warn({fmt::format("`{}` with {} is dropped: {}", name,
                                 tune::label_of(candidate.setting), timing.dropped)});
    }
  }
}

void print_rows(const Json& rows) {
  std::vector<Strings> table{{"what", "sizes", "us", "spread", "gain", "setting"}};
  for (const Json& row : rows) {
    table.push_back({row.at("name"), tune::text_of(row.at("sizes")),
                     fmt::format("{:.1f}", row.value("microseconds", 0.0)),
                     fmt::format("{:.1f}", row.value("spread", 0.0)),
                     fmt::format("{:.2f}x", row.value("gain", 0.0)),
                     tune::label_of(row.at("setting"))});
  }
  print_table(table, 0);
}

}  // namespace

ExitStatus run_tune(const Context& context, const TuneOptions& options) {
  Console& console = *context.console;
  const fs::path folder = build::manifest_path_of(context.directory).parent_path();
  (void)tune::read_results(folder);  // so that one which cannot be added to stops the run now
  fs::path bundle = options.prepare.empty() ? options.measure : options.prepare;
  if (options.measure.empty()) {
    build::Project project = build::open_project(context.directory, context.targets);
    if (bundle.empty()) {
      project.manifest.targets = {tune::target_of_gpu(project.manifest.targets)};
      bundle = folder / "build/tuning";
    }
    const size_t count = tune::write_bundle(std::move(project), options.entry_points, bundle,
                                            context.session, console);
    if (!options.prepare.empty()) {
      if (context.wants_json) print_json({{"ok", true}, {"binaries", count}});
      console.say(
          fmt::format("prepared {} in {}", count_of(count, "kernel"), display_path(bundle)));
      return ExitStatus::success;
    }
  }

  Diagnostics problems;
  const tune::Results fresh = tune::measure_bundle(bundle, options.timing, console, problems);
  if (!fresh.empty()) {
    const FileDescriptor lock = lock_folder(folder);
    write_file(folder / tune::file_name,
               tune::results_text(tune::merged(tune::read_results(folder), fresh)));
  } else if (!problems.has_failed()) {
    problems.warn(
        {.message = "no launch has more than one candidate", .hint = "declare some with `search`"});
  }
  tune::remove_journal(bundle);
  Json rows = Json::array();
  for (const tune::Site& site : fresh) add_rows(fresh, site, rows, problems);
  for (const Diagnostic& problem : problems.all()) console.report(problem);
  context.wants_json ? print_json({{"ok", !problems.has_failed()}, {"results", rows}})
                     : print_rows(rows);
  if (!fresh.empty())
    console.say(
        fmt::format("wrote {}, for {}", display_path(folder / tune::file_name), fresh.front().gpu));
  return problems.status();
}

}  // namespace precast::cli

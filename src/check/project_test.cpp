#include "check/project_test.hpp"

#include <fmt/format.h>

#include "base/installation.hpp"
#include "build/backends.hpp"
#include "check/requests.hpp"
#include "check/runs.hpp"
#include "languages/python_source.hpp"
#include "lock/lock.hpp"

namespace precast::check {
namespace {

Budget budget_of(const TestOptions& options) {
  const bool is_cpu = options.device == DeviceKind::cpu;
  const double usual_blocks = is_cpu ? 1024 : 1 << 20;
  const double blocks = options.most_blocks > 0 ? options.most_blocks : usual_blocks;
  return {blocks, std::max(blocks * (is_cpu ? 4096 : 512), 4e6), options.is_quick};
}

class LibraryTest {
 public:
  LibraryTest(const build::Project& project, const TestOptions& options,
              const build::SessionOptions& session, build::Outcomes& outcomes)
      : project_(project),
        options_(options),
        session_(session),
        outcomes_(outcomes),
        label_(display_path(project.manifest_path)),
        declared_(manifest::list_entry_points(project.manifest)),
        pool_(running_settings(build::worker_settings(project, session), options.device)) {}

  void run(Console& console, Json& data) {
    if (options_.device == DeviceKind::gpu) gpu_ = find_gpu(pool_);
    if (gpu_) data["gpu"] = gpu_->name;
    build::BuildReport report = build::build_library(
        project_,
        {.out = out_.path(), .is_locked = options_.is_locked, .toolchain = options_.toolchain},
        session_, console);
    outline_ = report.library ? outline_of(*report.library) : vendored_outline();
    for (const EntryOutline& entry : outline_.entries) {
      if (!is_chosen(entry.program.name)) continue;
      outcomes_.guard(label_, symbol_of(entry.program.name), [&] { add_trials(entry); });
    }
    constexpr size_t gpu_batch = 24;  // each process pays for a context
    run_trials(trials_, gpu_ ? gpu_batch : 1, pool_, console);
    for (const Trial& trial : trials_)
      data["entry_points"].push_back(trial.report(project_, outcomes_));
  }

 private:
  [[nodiscard]] std::string symbol_of(const std::string& name) const {
    return project_.manifest.name + "_" + name;
  }

  [[nodiscard]] bool is_chosen(const std::string& name) const {
    const Strings& wanted = options_.entry_points;
    return wanted.empty() || contains(wanted, name) || contains(wanted, symbol_of(name));
  }

  // A tree from before there were outlines is tested as if each entry point had one variant.
  [[nodiscard]] Outline vendored_outline() const {
    const fs::path path = project_.folder / lock::tree_name / outline_name;
    if (const auto text = try_read_file(path)) return parse_outline(*text, display_path(path));
    Outline outline;
    for (const manifest::EntryPoint& entry : declared_) {
      EntryOutline& made = outline.entries.emplace_back(EntryOutline{entry.program});
      for (const Target* target : project_.manifest.targets)
        made.routes[target] = {{.name = "any", .images = {"unlisted"}}};
    }
    outcomes_.diagnostics.warn({.message = "this vendored tree does not list its variants",
                                .hint = "run `precast vendor` again, to test each of them"});
    return outline;
  }

  void add_trials(const EntryOutline& entry) {
    const std::string symbol = symbol_of(entry.program.name);
    const auto declared =
        std::find_if(declared_.begin(), declared_.end(), [&](const manifest::EntryPoint& point) {
          return point.program.name == entry.program.name;
        });
    if (declared == declared_.end()) return;
    const manifest::TestSpec& test = declared->test();
    if (declared->kernel != nullptr && !test.reference)
      return outcomes_.skip(label_, symbol, "it has no `reference`");
    if (declared->kernel != nullptr && !test.inputs) {
      throw wrong_input(declared->table_name().location,
                        "a kernel's test needs `inputs`, since its pointers have no sizes",
                        R"(add inputs = "cases.py:make")");
    }
    bool is_served = false;
    for (const auto& [target, routes] : entry.routes) {
      if (!contains(project_.manifest.targets, target)) continue;
      if (gpu_ && (is_served || !target->runs_on(gpu_->chip))) continue;
      is_served = true;
      const Target chip = gpu_ ? gpu_->chip : simulated_device_for(*target);
      add_trial({symbol, target, {&*declared, &entry.program, &routes, facts_of(chip)}}, chip);
    }
    if (!is_served && gpu_) {
      throw machine_lacks(fmt::format("{} has no code for this {}", symbol, gpu_->name),
                          "add its target to `targets`, or test with --device cpu");
    }
  }

  void add_trial(Trial trial, const Target& chip) {
    trial.plan = plan_cases(trial.subject, budget_of(options_));
    Json recipes = Json::object();
    const std::vector<Route>& routes = *trial.subject.routes;
    for (size_t i = 0; i < routes.size(); ++i) {
      for (const std::string& image : routes[i].images) {
        if (outline_.recipes.contains(image)) {
          recipes[image] = outline_.recipes[image];
        } else if (!gpu_) {
          std::erase_if(trial.plan.cases, [&](const Case& call) { return call.route == i; });
          trial.plan.obstacles[i] = image == "unlisted" ? "the vendored tree does not describe it"
                                                        : "only Triton kernels run on the CPU";
        }
      }
    }
    const manifest::EntryPoint& declared = *trial.subject.declared;
    const manifest::Reference& source = declared.kernel != nullptr
                                            ? declared.kernel->variants.front().source
                                            : declared.function->source;
    trial.request = {{"job", "test.cases"},
                     {"runs_on", gpu_ ? "gpu" : "cpu"},
                     {"library", out_.path() / fmt::format("lib/lib{}.so", project_.manifest.name)},
                     {"prefix", project_.manifest.name},
                     {"entry", entry_json(trial.subject, *trial.target, project_.folder)},
                     {"recipes", recipes},
                     {"seconds", options_.seconds}};
    if (!gpu_) {
      trial.request.update({{"drivers", resource_folder("cpu-driver")},
                            {"target", languages::encode_target(*trial.target)},
                            {"chip", {chip.architecture, chip.sm_count, chip.shared_bytes}}});
      // Imported once for all of its cases.
      if (source.is_python) trial.request["source"] = languages::encode_reference(source);
    }
    trials_.push_back(std::move(trial));
  }

  const build::Project& project_;
  const TestOptions& options_;
  const build::SessionOptions& session_;
  build::Outcomes& outcomes_;
  std::string label_;
  std::vector<manifest::EntryPoint> declared_;
  TemporaryFolder out_;
  worker::Pool pool_;
  std::optional<Gpu> gpu_;
  Outline outline_;
  std::deque<Trial> trials_;
};

}  // namespace

void test_project(build::Project project, const TestOptions& options,
                  const build::SessionOptions& session, Console& console, build::Outcomes& outcomes,
                  Json& data) {
  if (!options.entry_points.empty())
    manifest::keep_entry_points(project.manifest, options.entry_points);
  const std::string label = display_path(project.manifest_path);
  if (project.manifest.has_library()) {
    outcomes.guard(label, "lib" + project.manifest.name,
                   [&] { LibraryTest(project, options, session, outcomes).run(console, data); });
  }
  for (const manifest::BackendSpec& backend : project.manifest.backends) {
    const std::string name = "backend " + backend.name.value;
    outcomes.guard(label, name, [&] {
      const std::string_view device = options.device == DeviceKind::gpu ? "gpu" : "cpu";
      const std::optional<std::string> excuse =
          build::test_backend(project, backend, Toolchain(options.toolchain), device);
      excuse ? outcomes.skip(label, name, *excuse) : outcomes.add({label, name});
    });
  }
}

}  // namespace precast::check

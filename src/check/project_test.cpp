#include "check/project_test.hpp"

#include <fmt/format.h>

#include "base/installation.hpp"
#include "build/backends.hpp"
#include "build/models.hpp"
#include "check/first_difference.hpp"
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

  void run(Console& console, TestReport& report) {
    run_cases(console);
    if (gpu_) report.gpu = gpu_->name;
    for (EntryTest& test : tests_) {
      if (!options_.is_locked) name_first_difference(test, console);
      report.entry_points.push_back(test.report(project_, outcomes_));
    }
  }

 private:
  void run_cases(Console& console) {
    if (options_.device == DeviceKind::gpu) gpu_ = find_gpu(pool_);
    const build::BuildReport built = build::build_library(
        project_,
        {.out = out_.path(), .is_locked = options_.is_locked, .toolchain = options_.toolchain},
        session_, console);
    build::find_checkpoints(project_, session_, console);
    outline_ = built.library ? outline_of(*built.library) : vendored_outline();
    for (const EntryOutline& entry : outline_.entries) {
      if (!is_chosen(entry.program.name)) continue;
      outcomes_.guard(label_, symbol_of(entry.program.name), [&] { add_tests(entry); });
    }
    constexpr size_t gpu_batch = 24;  // each process must create a GPU context
    run_tests(tests_, gpu_ ? gpu_batch : 1, pool_, console);
  }

  void name_first_difference(EntryTest& test, Console& console) const {
    const std::optional<size_t> failed = case_with_wrong_values(test);
    if (!failed) return;
    const build::Project probed = with_probes(project_, test, *failed);
    TestOptions options = options_;
    options.is_quick = true;
    options.most_blocks = 1e9;  // it has one size, at which the method has already run
    build::Outcomes ignored;
    LibraryTest again(probed, options, session_, ignored);
    std::string found = "its modules cannot be compared";
    if (!ignored.guard(label_, test.symbol, [&] { again.run_cases(console); })) {
      found += ": " + ignored.all().back().summary();
    } else if (!again.tests_.empty() && !again.tests_[0].results.empty()) {
      found = verdict_on_modules(again.tests_[0].results);
    }
    if (auto& problem = test.results[*failed].problem) problem->details += "\n" + found;
  }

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
        made.variants[target] = {{.name = "any", .images = {"unlisted"}}};
    }
    outcomes_.diagnostics.warn({.message = "this vendored tree does not list its variants",
                                .hint = "run `precast vendor` again, to test each of them"});
    return outline;
  }

  void add_tests(const EntryOutline& entry) {
    const std::string symbol = symbol_of(entry.program.name);
    const auto declared =
        std::find_if(declared_.begin(), declared_.end(), [&](const manifest::EntryPoint& point) {
          return point.program.name == entry.program.name;
        });
    if (declared == declared_.end()) return;
    const manifest::TestSpec& spec = declared->test();
    if (declared->kernel != nullptr && !spec.reference)
      return outcomes_.skip(label_, symbol, "it has no `reference`");
    if (declared->kernel != nullptr && !spec.inputs) {
      throw wrong_input(declared->table_name().location,
                        "a kernel's test needs `inputs`, since its pointers have no sizes",
                        R"(add inputs = "cases.py:make")");
    }
    bool is_served = false;
    for (const auto& [target, variants] : entry.variants) {
      if (!contains(project_.manifest.targets, target)) continue;
      if (gpu_ && (is_served || !target->runs_on(gpu_->chip))) continue;
      is_served = true;
      const Target chip = gpu_ ? gpu_->chip : simulated_device_for(*target);
      add_test({symbol, target, {&*declared, &entry.program, &variants, facts_of(chip)}}, chip);
    }
    if (!is_served && gpu_) {
      throw machine_lacks(fmt::format("{} has no code for this {}", symbol, gpu_->name),
                          "add its target to `targets`, or test with --device cpu");
    }
  }

  // A function may call any kernel that an operator is mapped to, and a model prepares its weights.
  void add_recipes_of_operators(const Target& target, std::map<std::string, Json>& recipes) const {
    for (const EntryOutline& entry : outline_.entries) {
      const bool is_called =
          std::ranges::any_of(project_.manifest.operators, [&](const auto& each) {
            return each->kernel && each->kernel->value == entry.program.name;
          });
      if (!(is_called || entry.program.is_internal()) || !entry.variants.contains(&target))
        continue;
      for (const VariantOutline& variant : entry.variants.at(&target)) {
        for (const std::string& image : variant.images) {
          if (outline_.recipes.contains(image)) recipes[image] = outline_.recipes[image];
        }
      }
    }
  }

  void add_test(EntryTest test, const Target& chip) {
    test.plan = plan_cases(test.built, budget_of(options_));
    std::map<std::string, Json> recipes;
    const std::vector<VariantOutline>& variants = *test.built.variants;
    for (size_t i = 0; i < variants.size(); ++i) {
      for (const std::string& image : variants[i].images) {
        if (outline_.recipes.contains(image)) {
          recipes[image] = outline_.recipes[image];
        } else if (!gpu_) {
          std::erase_if(test.plan.cases, [&](const Case& call) { return call.variant == i; });
          test.plan.obstacles[i] = image == "unlisted"
                                       ? "the vendored tree does not describe it"
                                       : "needs a GPU: only Triton kernels run on the CPU";
        }
      }
    }
    const manifest::EntryPoint& declared = *test.built.declared;
    if (declared.function != nullptr) add_recipes_of_operators(*test.target, recipes);
    test.request = {
        .library = library_in(out_.path(), project_.manifest.name),
        .entry = encode_entry(declared, *test.built.program, *test.target, project_.folder),
        .recipes = std::move(recipes),
        .seconds = options_.seconds};
    if (!gpu_) {
      const messages::Target target = languages::encode_target(*test.target);
      test.request.cpu = messages::check::CpuDevice{.driver_folder = resource_folder("cpu-driver"),
                                                    .target = target,
                                                    .architecture = chip.architecture,
                                                    .sm_count = chip.sm_count,
                                                    .shared_bytes = chip.shared_bytes};
      test.setup.target = target;
      // In the setup, the source is imported once for all of its cases.
      if (const auto& function = test.request.entry.function) {
        test.setup.source = function->source;
      } else if (const auto& source = declared.kernel->variants.front().source; source.is_python) {
        test.setup.source = languages::encode_reference(source);
      }
    }
    tests_.push_back(std::move(test));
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
  std::deque<EntryTest> tests_;
};

}  // namespace

void test_project(build::Project project, const TestOptions& options,
                  const build::SessionOptions& session, Console& console, build::Outcomes& outcomes,
                  TestReport& report) {
  if (!options.entry_points.empty())
    manifest::keep_entry_points(project.manifest, options.entry_points);
  const std::string label = display_path(project.manifest_path);
  if (project.manifest.has_library()) {
    outcomes.guard(label, "lib" + project.manifest.name,
                   [&] { LibraryTest(project, options, session, outcomes).run(console, report); });
  }
  for (const manifest::BackendSpec& backend : project.manifest.backends) {
    const std::string name = "backend " + backend.name.value;
    outcomes.guard(label, name, [&] {
      const std::string_view device = options.device == DeviceKind::gpu ? "gpu" : "cpu";
      const std::optional<std::string> reason_to_skip =
          build::test_backend(project, backend, Toolchain(options.toolchain), device);
      reason_to_skip ? outcomes.skip(label, name, *reason_to_skip) : outcomes.add({label, name});
    });
  }
}

}  // namespace precast::check

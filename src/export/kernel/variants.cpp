#include "export/kernel/variants.hpp"

#include <fmt/format.h>

#include "export/kernel/selection.hpp"
#include "languages/registry.hpp"

namespace precast::exporter {
namespace {

using languages::DeclaredKernel;

const languages::Language& language_of(const DeclaredKernel& kernel) {
  return languages::language_named(kernel.spec->language->name);
}

class VariantCompiler {
 public:
  explicit VariantCompiler(KernelBuild& build) : build_(build) {}

  void run() {
    describe();
    for (KernelEntry& entry : build_.entries) check(entry);
    build_.for_each_target([&](KernelEntry& entry, TargetBuild& target_build) {
      start_selections(entry, target_build);
    });
    while (compile_round()) {
    }
    build_.for_each_target([&](KernelEntry& /*entry*/, TargetBuild& target_build) {
      for (auto& [case_index, selection] : selections_[&target_build])
        target_build.results[case_index].push_back(selection.take_result());
    });
  }

 private:
  void describe() {
    std::vector<worker::Job> jobs;
    std::map<const DeclaredKernel*, size_t> job_of;
    build_.for_each_target([&](KernelEntry& entry, TargetBuild& target_build) {
      const Target* target = target_build.target;
      for (const manifest::VariantSpec& spec : entry.point.kernel->variants) {
        if (!is_built_for(spec, target)) continue;
        const DeclaredKernel& kernel = kernels_[&target_build].emplace_back(DeclaredKernel{
            &entry.point, &spec, target, build_.request.project, entry.calls.at(&spec)});
        language_of(kernel).check_target(*target, spec.source.container.location);
        if (std::optional<worker::Job> job = language_of(kernel).describe_job(kernel)) {
          job->activity =
              fmt::format("importing {} for {}", entry.point.program.name, target->name);
          job_of[&kernel] = jobs.size();
          jobs.push_back(std::move(*job));
        }
      }
    });
    const std::vector<worker::Answer> answers = build_.runner.run(jobs);
    build_.for_each_target([&](KernelEntry& /*entry*/, TargetBuild& target_build) {
      for (DeclaredKernel& kernel : kernels_[&target_build]) {
        if (!job_of.contains(&kernel)) continue;
        kernel.description = answers[job_of.at(&kernel)];
        if (const messages::Problem* problem = kernel.description.problem())
          throw languages::error_from_worker(*problem, kernel.failure_context());
      }
    });
  }

  void check(KernelEntry& entry) {
    for (const languages::Language* language : languages::all_languages()) {
      std::vector<const DeclaredKernel*> in_language;
      for (const TargetBuild& target_build : entry.targets) {
        for (const DeclaredKernel& kernel : kernels_[&target_build]) {
          if (!target_build.has_failed && kernel.spec->language == &language->syntax)
            in_language.push_back(&kernel);
        }
      }
      if (!in_language.empty())
        build_.attempt_for_all_targets(
            entry, [&] { language->check(in_language, build_.result.diagnostics); });
    }
  }

  void start_selections(const KernelEntry& entry, const TargetBuild& target_build) {
    for (size_t i = 0; i < entry.cases.size(); ++i) {
      if (!build_.request.wants(entry.cases[i].guard)) continue;
      for (const DeclaredKernel& kernel : kernels_[&target_build]) {
        for (languages::Configurations& configurations :
             language_of(kernel).configurations(kernel, i)) {
          selections_[&target_build].emplace_back(
              i, Selection(kernel, std::move(configurations), target_build.least_shared,
                           build_.request));
        }
      }
    }
  }

  template <typename Work>
  void for_each_open_selection(const Work& work) {
    build_.for_each_target([&](KernelEntry& /*entry*/, TargetBuild& target_build) {
      for (auto& [case_index, selection] : selections_[&target_build]) {
        if (!selection.is_done()) work(selection);
      }
    });
  }

  // Returns whether anything was compiled.
  bool compile_round() {
    HintSearch search;
    for_each_open_selection(
        [&](Selection& selection) { selection.advance(search, build_.result.diagnostics); });
    search.run(build_.runner);
    CompileBatch batch;
    for_each_open_selection([&](Selection& selection) { selection.request(search, batch); });
    batch.run(build_.runner);
    search.warn_of_failures(batch, build_.result.diagnostics);
    for_each_open_selection([&](Selection& selection) { selection.receive(batch); });
    return !batch.is_empty();
  }

  KernelBuild& build_;
  std::map<const TargetBuild*, std::deque<DeclaredKernel>> kernels_;
  std::map<const TargetBuild*, std::vector<std::pair<size_t, Selection>>>
      selections_;  // each with its case index
};

}  // namespace

void compile_variants(KernelBuild& build) { VariantCompiler(build).run(); }

}  // namespace precast::exporter

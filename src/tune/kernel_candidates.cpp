// Each candidate of a kernel is built as a kernel of its own, so that none hides or fails another.
#include <fmt/format.h>

#include "export/kernel/tuned.hpp"
#include "export/programs.hpp"
#include "languages/registry.hpp"
#include "program/prediction.hpp"
#include "tune/tuning_cases.hpp"

namespace precast::tune {
namespace {

std::optional<worker::Job> configs_job(const manifest::VariantSpec& spec,
                                       const TuningCase& tuning_case, const fs::path& project) {
  const manifest::EntryPoint& entry = *tuning_case.entry;
  const std::vector<languages::Case> cases = languages::list_cases(entry);
  const exporter::Request filter{
      .manifest = nullptr, .project = {}, .only_calls = {tuning_case.values}};
  const auto where = std::find_if(cases.begin(), cases.end() - 1, [&](const languages::Case& each) {
    return filter.wants(each.guard);
  });
  const languages::Call call = languages::bind_call(entry, spec, *where);
  return languages::language_named(spec.language->name)
      .configs_job({&entry, &spec, tuning_case.target, project, {&call, 1}});
}

// One for each variant, and for each row of its `search`.
std::vector<messages::TuningSetting> declared_settings(const TuningCase& tuning_case,
                                                       const fs::path& project) {
  std::vector<messages::TuningSetting> settings;
  for (const manifest::VariantSpec& spec : tuning_case.entry->kernel->variants) {
    if (!exporter::is_built_for(spec, tuning_case.target)) continue;
    languages::check_source_exists(spec.source, project);
    if (spec.search.empty()) settings.push_back({spec.name.value});
    for (const manifest::SearchRow& row : spec.search)
      settings.push_back({spec.name.value, languages::encode_row(row)});
  }
  return settings;
}

// As the tuning file has them.
std::vector<Json> list_settings(const TuningCase& tuning_case, const fs::path& project,
                                worker::JobRunner& runner) {
  const std::vector<messages::TuningSetting> declared = declared_settings(tuning_case, project);
  std::vector<worker::Job> jobs;
  std::map<size_t, size_t> job_of;
  for (size_t i = 0; i < declared.size(); ++i) {
    const auto spec =
        exporter::variant_for(*tuning_case.entry->kernel, messages::encode(declared[i]));
    std::optional<worker::Job> job = spec ? configs_job(*spec, tuning_case, project) : std::nullopt;
    if (!job) continue;
    job->activity = "importing " + tuning_case.entry->program.name;
    job_of[i] = jobs.size();
    jobs.push_back(std::move(*job));
  }
  const std::vector<worker::Answer> answers = runner.run(jobs);

  std::vector<Json> settings;
  for (size_t i = 0; i < declared.size(); ++i) {
    // One that cannot be listed fails again when it is built, and is dropped with that reason.
    std::vector<messages::Constants> configs(1);
    if (job_of.contains(i) && answers[job_of[i]].problem() == nullptr)
      configs = answers[job_of[i]].result<messages::Configs>().configs;
    for (const messages::Constants& config : configs) {
      messages::TuningSetting setting = declared[i];
      if (!config.empty()) setting.config = config;
      if (const Json stored = messages::encode(setting); !contains(settings, stored))
        settings.push_back(stored);
    }
  }
  return settings;
}

CompiledCandidate candidate_of(const Json& setting, const Program& program,
                               const exporter::Result& result, const TuningCase& tuning_case) {
  if (const auto error = result.first_errors.find(program.name);
      error != result.first_errors.end()) {
    const Diagnostic& first = error->second.diagnostics().front();
    if (first.message.starts_with("no call of"))
      return {setting, {}, "it takes none of the examples"};
    const bool is_excess = first.message.starts_with("no variant of");
    return {setting,
            {},
            is_excess ? first.details.substr(first.details.find(": ") + 2) : first.message};
  }
  for (const VariantDecision& each :
       predict_call(program, *tuning_case.target, tuning_case.values).decisions) {
    if (each.kind == VariantDecision::Kind::taken) return {setting, *each.variant};
    if (each.kind == VariantDecision::Kind::invalid) return {setting, {}, each.reason};
  }
  return {setting, {}, "it does not take this call"};
}

}  // namespace

void compile_kernel_candidates(std::vector<TuningCase*>& cases, const build::Project& project,
                               worker::JobRunner& runner) {
  const TuningCase& first = *cases.front();
  const std::vector<Json> settings = list_settings(first, project.folder, runner);
  manifest::Manifest apart = manifest::narrowed_to(project.manifest, *first.entry);
  const manifest::KernelSpec whole = apart.kernels.front();
  apart.kernels.clear();
  apart.targets = {first.target};
  for (const Json& setting : settings) {
    manifest::KernelSpec& kernel = apart.kernels.emplace_back(whole);
    kernel.name.value += fmt::format("_{}", apart.kernels.size());
    kernel.variants = {exporter::variant_for(whole, setting).value_or(manifest::VariantSpec{})};
  }
  // The names that only other variants use are no mistake here.
  for (manifest::KernelSpec& kernel : apart.kernels) {
    for (manifest::VariantSpec other : whole.variants) {
      other.targets = Targets{};
      if (other.name.value != kernel.variants.front().name.value)
        kernel.variants.push_back(std::move(other));
    }
  }
  exporter::Request request{&apart, project.folder, false};
  for (const TuningCase* tuning_case : cases) request.only_calls.push_back(tuning_case->values);
  const exporter::Result result = exporter::build_programs(request, runner);
  if (result.first_errors.size() == settings.size() && !settings.empty())
    throw Error(result.first_errors.begin()->second);
  for (TuningCase* tuning_case : cases) {
    LaunchCandidates& choice = tuning_case->launches.emplace_back(LaunchCandidates{""});
    for (size_t i = 0; i < settings.size(); ++i)
      choice.candidates.push_back(
          candidate_of(settings[i], result.programs.at(i), result, *tuning_case));
  }
}

}  // namespace precast::tune

#include "build/session.hpp"

#include <fmt/format.h>
#include <sched.h>

#include "build/models.hpp"
#include "cache/upkeep.hpp"
#include "export/programs.hpp"

namespace precast::build {
namespace {

Diagnostic summary_of(const exporter::Result& result, const Library& library) {
  Strings lines;
  size_t failures = 0;
  for (const Program& program : library.programs) {
    Strings failed;
    for (const Target* target : library.targets) {
      if (result.failed.contains({program.name, target})) failed.emplace_back(target->name);
    }
    failures += failed.empty() ? 0U : 1U;
    lines.push_back(fmt::format("{}: {}", library.symbol(program),
                                failed.empty() ? "ok" : "failed for " + join(failed, ", ")));
  }
  return {.message = fmt::format("{} of {} failed, so nothing was written", failures,
                                 count_of(library.programs.size(), "entry point")),
          .details = join(lines, "\n")};
}

}  // namespace

size_t processor_count() {
  cpu_set_t allowed{};
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0
             ? static_cast<size_t>(CPU_COUNT(&allowed))
             : 1;
}

worker::Settings worker_settings(const Project& project, const SessionOptions& options) {
  const manifest::PythonSpec& python = project.manifest.python;
  return {project.folder,
          {map_to_strings(python.path, [](const Text& folder) { return folder.value; }),
           python.environment, python.preloaded},
          options.jobs > 0 ? options.jobs : processor_count()};
}

Session::Session(const Project& project, const SessionOptions& options, Console& console)
    : project_(project),
      console_(console),
      most_cache_bytes_(cache::size_limit()),
      store_(cache::default_folder()),
      fingerprints_(store_),
      results_(store_, fingerprints_, project.folder),
      runner_(worker_settings(project, options), options, results_, console) {}

Session::~Session() {
  const worker::JobRunner::Tally tally = runner_.tally_of_compiles();
  try {
    cache::account_for(store_, {tally.cached - tally.shared, tally.shared, tally.ran},
                       most_cache_bytes_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the cache only saves time
  }
}

void Session::read_models() {
  for (const std::string& file : read_model_configs(project_, console_)) results_.add_source(file);
  measure_text_models(project_, runner_);
}

Library Session::declare_library() {
  const manifest::Manifest& manifest = project_.manifest;
  if (std::ranges::any_of(manifest.models, [](const auto& model) { return model->generates_text; }))
    read_models();
  exporter::Result result = exporter::declare_programs({&manifest, project_.folder}, runner_);
  if (result.diagnostics.has_failed()) {
    result.diagnostics.warn(
        {.message = "with no `signature`, a TileLang kernel needs Python even when it is not built",
         .hint = "write out its `signature`"});
  }
  result.diagnostics.throw_if_failed();
  return {manifest.name,
          manifest.abi_version,
          manifest.targets,
          std::move(result.programs),
          true,
          manifest.banner(),
          manifest.bindings,
          manifest.callbacks(),
          std::move(result.models)};
}

Library Session::compile_library(exporter::Pairing pairing) {
  const manifest::Manifest& manifest = project_.manifest;
  check_python_path(project_);
  read_models();
  if (project_.uses_tuning_file) {
    results_.add_source(std::string(tune::file_name));
    tuning_ = tune::read_results(project_.folder);
  }
  exporter::Result result = exporter::build_programs(
      {&manifest, project_.folder, project_.has_all_targets, pairing, &tuning_}, runner_);
  Library library{manifest.name,
                  manifest.abi_version,
                  manifest.targets,
                  std::move(result.programs),
                  false,
                  manifest.banner(),
                  manifest.bindings,
                  manifest.callbacks(),
                  std::move(result.models)};
  if (result.diagnostics.has_failed()) {
    result.diagnostics.add(Error(ExitStatus::failed, {summary_of(result, library)}));
    throw FailedEntries({result.diagnostics.status(), result.diagnostics.all()},
                        std::move(result.first_errors));
  }
  warnings_ = result.diagnostics.all();
  for (const Diagnostic& warning : warnings_) console_.report(warning);
  if (!store_.write_error().empty()) {
    console_.report({.message = "the cache is not being kept: " + store_.write_error(),
                     .hint = "set PRECAST_CACHE_DIR to a folder that can be written",
                     .is_warning = true});
  }
  return library;
}

}  // namespace precast::build

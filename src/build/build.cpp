#include "build/build.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "base/hash.hpp"
#include "base/installation.hpp"
#include "build/backends.hpp"
#include "build/library_cache.hpp"
#include "build/locked.hpp"
#include "build/record.hpp"
#include "build/vendor.hpp"
#include "emit/sources.hpp"
#include "manifest/entry_points.hpp"
#include "toolchain/nvcc.hpp"
#include "worker/interpreter.hpp"

namespace precast::build {
namespace {

class Builder {
 public:
  Builder(const Project& project, const BuildOptions& options,
          const SessionOptions& session_options, Console& console)
      : project_(project),
        options_(options),
        console_(console),
        session_(project, session_options, console),
        toolchain_(options.toolchain),
        out_(output_folder(project, options)),
        configuration_(configuration()),
        records_(out_, project.manifest.name, configuration_) {}

  BuildReport run() {
    BuildReport report{out_};
    if (options_.is_locked) lock_ = checked_lock(project_.folder, false);
    const std::string key = state_key();
    std::optional<Record> record = records_.read();
    report.was_current = record && record->is_current(key, out_);
    if (record && report.was_current) {
      for (const std::string& warning : record->warnings) console_.say(std::string(trim(warning)));
    } else {
      record = rebuild(key);
    }

    report.variants = record->variant_count;
    report.configuration = Json::parse(record->configuration, nullptr, false);
    const worker::JobRunner::Tally tally = session_.runner().tally_of_compiles();
    report.compiled = tally.ran;
    report.cached = tally.cached;
    report.shared = tally.shared;
    report.on_ray = tally.on_ray;
    for (const auto& [path, file] : record->outputs) {
      if (!path.starts_with("src/") || path.ends_with(".cpp")) report.files.push_back(path);
    }
    tell_build_system(*record);
    report.library = std::move(library_);
    return report;
  }

 private:
  // What was asked for. Builds that differ in it have records of their own.
  [[nodiscard]] Json configuration() const {
    Json json = options_.is_sources_only ? Json::object() : toolchain_.configuration();
    json.update(
        {{"targets",
          map_to_strings(project_.manifest.targets, [](const Target* t) { return t->name; })},
         {"kernels", options_.has_kernels},
         {"locked", options_.is_locked},
         {"sources_only", options_.is_sources_only},
         {"python",
          options_.has_kernels && !options_.is_locked ? Json(worker::python_identity()) : Json()}});
    return json;
  }

  // Everything that a build depends on, except the files that its record lists.
  [[nodiscard]] std::string state_key() const {
    return cache::make_key(
        "build", {{"tool", {tool_version(), cache::stat_signature(tool_path())}},
                  {"manifest", {project_.manifest_path.string(), sha256(project_.manifest_text)}},
                  {"configuration", configuration_},
                  {"nvcc", options_.is_locked ? Json() : messages::encode(nvcc_identity())},
                  {"artifacts", lock_ ? Json(lock_->artifacts) : Json()},
                  {"toolchain", options_.is_sources_only ? Json() : toolchain_.identity()}});
  }

  Record rebuild(const std::string& key) {
    Json ran = configuration_;
    Strings inputs;
    if (!options_.is_sources_only) {
      compiler_ = describe_compiler(toolchain_, session_.store());
      ran["compiler_version"] = compiler_.version;
      inputs = compiler_.programs;
    }
    Record record{key};
    LibrarySources sources =
        lock_ ? locked_sources(project_, *lock_, options_.has_kernels) : generate(record, ran);
    if (lock_) ran["generators"] = lock_->generators;

    emit::FileSet files;
    for (const auto& file : sources.files) {
      if (options_.is_sources_only || emit::is_installed(file.first)) files.insert(file);
    }
    if (!options_.is_sources_only) files.merge(compile(std::move(sources)));
    for (const std::string& path : inputs) record.inputs[path] = session_.fingerprints().of(path);
    record.configuration = to_text(ran);
    records_.install(files, record);
    return record;
  }

  LibrarySources generate(Record& record, Json& ran) {
    const Library& library = library_.emplace(options_.has_kernels ? session_.compile_library()
                                                                   : session_.declare_library());
    session_.runner().forget_answers();
    const fs::path runtime = resource_folder("runtime");
    if (session_.results().saw_changing_input()) record.key.clear();
    for (const auto& [input, role] : session_.results().roles())
      record.inputs[input.key()] = session_.fingerprints().of(input);
    for (const fs::directory_entry& header : fs::directory_iterator(runtime))
      record.inputs[header.path()] = session_.fingerprints().of(header.path());
    for (const Diagnostic& warning : session_.warnings())
      record.warnings.push_back(render(warning));

    std::set<std::string> generators;
    for (const Program& program : library.programs) {
      for (const auto& [target, variants] : program.variants)
        record.variant_count += variants.size();
    }
    for (const Kernel* kernel : kernels_of(library))
      generators.insert(kernel->generators.begin(), kernel->generators.end());
    ran["generators"] = generators;
    return {library.name, emit::emit_sources(library, runtime)};
  }

  emit::FileSet compile(LibrarySources sources) {
    console_.show_progress(0, 1, fmt::format("compiling lib{}", sources.name));
    // A debugger and gcov need the source and the notes to stay where they were compiled.
    const Tools& tools = toolchain_.tools();
    if (tools.is_debug || tools.has_coverage) {
      const FileDescriptor lock = lock_folder(records_.work_folder());
      return toolchain_.compile_in(records_.work_folder(), sources);
    }

    // A locked build must come from the reviewed tree alone, so it uses no shared cache.
    LibraryCache cache(session_, toolchain_, compiler_, sources,
                       lock_ ? nullptr : cache::shared_server(console_));
    if (std::optional<emit::FileSet> found = cache.find()) return std::move(*found);
    emit::FileSet binaries =
        toolchain_.compile(std::move(sources), session_.store(),
                           {messages::encode(compiler_), cache::stat_signature(tool_path())});
    cache.add(binaries);
    return binaries;
  }

  void tell_build_system(const Record& record) const {
    if (!options_.depfile.empty()) {
      Strings keys{project_.manifest_path};
      for (const auto& [key, state] : record.inputs) keys.push_back(key);
      if (lock_) keys = concatenate({keys, locked_inputs(project_, *lock_)});
      const Strings inputs = paths_to_watch(keys, project_.folder);
      const fs::path target = options_.stamp.empty() ? out_ / record.outputs.rbegin()->first
                                                     : fs::absolute(options_.stamp);
      write_file_if_changed(options_.depfile, depfile_text(target, inputs));
    }
    if (options_.stamp.empty()) return;
    write_file(options_.stamp, "");
    // Writing it has changed its folder, which may be one of the inputs.
    utimensat(AT_FDCWD, options_.stamp.c_str(), nullptr, 0);
  }

  const Project& project_;
  const BuildOptions& options_;
  Console& console_;
  Session session_;
  Toolchain toolchain_;
  fs::path out_;
  Json configuration_;
  HostCompiler compiler_{};
  Records records_;
  std::optional<lock::Lock> lock_;
  std::optional<Library> library_;
};

}  // namespace

fs::path output_folder(const Project& project, const BuildOptions& options) {
  return fs::absolute(options.out.empty() ? project.folder / "build" : options.out)
      .lexically_normal();
}

BuildReport build_library(const Project& project, const BuildOptions& options,
                          const SessionOptions& session_options, Console& console) {
  return Builder(project, options, session_options, console).run();
}

std::optional<BuildReport> build_project(const Project& project, const BuildOptions& options,
                                         const SessionOptions& session_options, Console& console,
                                         Outcomes& outcomes) {
  const manifest::Manifest& manifest = project.manifest;
  const std::string label = display_path(project.manifest_path);
  std::optional<BuildReport> report;
  if (manifest.has_library()) {
    std::map<std::string, std::string> problems;
    const bool has_entries = outcomes.guard(label, "lib" + manifest.name, [&] {
      try {
        report = build_library(project, options, session_options, console);
      } catch (const FailedEntries& failed) {
        outcomes.diagnostics.add(failed);
        for (const auto& [name, error] : failed.errors) problems[name] = Outcomes::describe(error);
      }
    });
    for (const manifest::EntryPoint& entry : manifest::list_entry_points(manifest)) {
      if (has_entries)
        outcomes.add(
            {label, manifest.name + "_" + entry.program.name, problems[entry.program.name]});
    }
  }
  for (const manifest::BackendSpec& backend : manifest.backends) {
    if (options.is_sources_only || !options.has_kernels) break;
    console.show_progress(0, 1, "building " + backend.name.value);
    outcomes.attempt(label, "backend " + backend.name.value, [&] {
      build_backend(project, backend, Toolchain(options.toolchain),
                    output_folder(project, options));
    });
  }
  console.clear_progress();
  return report;
}

}  // namespace precast::build

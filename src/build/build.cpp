#include "build/build.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "base/installation.hpp"
#include "build/record.hpp"
#include "manifest/entry_points.hpp"
#include "toolchain/toolchain.hpp"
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
        out_(fs::absolute(options.out.empty() ? project.folder / "build" : options.out)
                 .lexically_normal()),
        record_path_(out_ / ".precast" / (project.manifest.name + ".record")) {}

  BuildReport run() {
    BuildReport report{out_};
    const std::string key = configuration_key();
    std::optional<Record> record = read_record(record_path_);
    report.was_current = record && record->is_current(key, out_);
    if (record && report.was_current) {
      for (const std::string& warning : record->warnings) console_.say(std::string(trim(warning)));
    } else {
      record = rebuild(key);
    }
    report.variants = record->variant_count;
    const worker::JobRunner::Tally tally = session_.runner().tally("triton.compile");
    report.compiled = tally.ran;
    report.cached = tally.cached;
    for (const auto& [path, file] : record->outputs) {
      if (!path.starts_with("src/") || path.ends_with(".cpp")) report.files.push_back(path);
    }
    tell_build_system(*record);
    return report;
  }

 private:
  [[nodiscard]] std::string configuration_key() const {
    return cache::make_key(
        "build", {{"tool", {tool_version(), cache::stat_signature(tool_path())}},
                  {"manifest", {project_.manifest_path.string(), project_.manifest_digest}},
                  {"targets", map_to_strings(project_.manifest.targets,
                                             [](const Target* t) { return t->name; })},
                  {"python", options_.has_kernels ? worker::python_identity() : Json()},
                  {"toolchain", options_.is_sources_only ? Json() : toolchain_.identity()}});
  }

  Record rebuild(const std::string& key) {
    const Library library = options_.has_kernels ? session_.compile_library()
                                                 : manifest::declared_library(project_.manifest);
    const fs::path runtime = resource_folder("runtime");

    Record record{session_.results().saw_changing_input() ? "" : key};
    Strings inputs(session_.results().inputs().begin(), session_.results().inputs().end());
    for (const fs::directory_entry& header : fs::directory_iterator(runtime))
      inputs.push_back(header.path());
    for (const std::string& path : inputs) record.inputs[path] = session_.fingerprints().of(path);
    for (const Diagnostic& warning : session_.warnings())
      record.warnings.push_back(render(warning));
    for (const Program& program : library.programs) {
      for (const auto& [target, variants] : program.variants)
        record.variant_count += variants.size();
    }

    emit::FileSet files = emit::emit_sources(library, runtime);
    if (!options_.is_sources_only) {
      emit::FileSet binaries = compile(library, files);
      std::erase_if(files, [](const auto& file) { return file.first.starts_with("src/"); });
      files.merge(binaries);
    }
    install(files, record);
    return record;
  }

  emit::FileSet compile(const Library& library, const emit::FileSet& sources) {
    Json ingredients{{"toolchain", toolchain_.identity()},
                     {"tool", cache::stat_signature(tool_path())}};
    for (const auto& [path, bytes] : sources) ingredients["sources"][path] = sha256(bytes);
    const std::string key = cache::make_key("library", ingredients);

    emit::FileSet binaries;
    for (const char* extension : {"a", "so"}) {
      const std::string path = fmt::format("lib/lib{}.{}", library.name, extension);
      if (auto bytes = session_.store().get(sha256(key + path))) binaries[path] = std::move(*bytes);
    }
    if (binaries.size() == 2) return binaries;
    console_.show_progress(0, 1, fmt::format("compiling lib{}", library.name));
    binaries = toolchain_.compile(library, sources);
    for (const auto& [path, bytes] : binaries) session_.store().put(sha256(key + path), bytes);
    return binaries;
  }

  void install(const emit::FileSet& files, Record& record) const {
    const FileDescriptor lock = lock_folder(record_path_.parent_path());
    const std::optional<Record> previous = read_record(record_path_);
    write_files(out_, files);
    for (const auto& [path, bytes] : files) {
      record.outputs[path] = cache::fingerprint_of_output(out_ / path, bytes);
    }
    if (previous) {
      for (const auto& [path, file] : previous->outputs) {
        // Only what a build wrote, and nobody has edited since.
        const bool is_ours = !path.starts_with('/') && path.find("..") == std::string::npos &&
                             cache::Fingerprints::is_unchanged(out_ / path, file);
        if (std::error_code ignored; is_ours && !files.contains(path))
          fs::remove(out_ / path, ignored);
      }
    }
    write_record(record_path_, record);
  }

  void tell_build_system(const Record& record) const {
    if (!options_.depfile.empty()) {
      Strings inputs{project_.manifest_path};
      for (const auto& [path, file] : record.inputs) {
        if (!file.digest.empty()) inputs.push_back(path);
      }
      const fs::path target = options_.stamp.empty() ? out_ / record.outputs.rbegin()->first
                                                     : fs::absolute(options_.stamp);
      write_file_if_changed(options_.depfile, depfile_text(target, inputs));
    }
    if (!options_.stamp.empty()) write_file(options_.stamp, "");
  }

  const Project& project_;
  const BuildOptions& options_;
  Console& console_;
  Session session_;
  Toolchain toolchain_;
  fs::path out_;
  fs::path record_path_;
};

}  // namespace

BuildReport build_library(const Project& project, const BuildOptions& options,
                          const SessionOptions& session_options, Console& console) {
  return Builder(project, options, session_options, console).run();
}

}  // namespace precast::build

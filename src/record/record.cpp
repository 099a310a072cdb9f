#include "record/record.hpp"

#include <fmt/format.h>

#include "languages/registry.hpp"
#include "manifest/read_kernel.hpp"
#include "manifest/read_operator.hpp"
#include "record/merge.hpp"
#include "record/script.hpp"

namespace precast::record {
namespace {

struct Function {
  std::string python;  // as the manifest names it
  messages::Reference reference;
};

Function read_function_option(const std::string& argument, const fs::path& folder) {
  const Text text = Text::standalone("--function", argument);
  const size_t colon = argument.rfind(':');
  if (colon == std::string::npos || colon == 0 || colon + 1 == argument.size()) {
    throw wrong_input(text.location, fmt::format("`{}` does not name a Python object", argument),
                      "write file.py:name or package.module:name");
  }
  const manifest::Reference source{text.slice(0, colon), text.slice(colon + 1, std::string::npos)};
  messages::Reference reference = languages::encode_reference(source);
  if (!source.is_file()) return {argument, reference};
  if (std::error_code ignored; !fs::is_regular_file(reference.file, ignored)) {
    throw wrong_input(source.container.location, fmt::format("there is no file {}", reference.file),
                      "on the command line, a path is relative to the current folder");
  }
  const fs::path file = fs::absolute(reference.file);
  reference.file = fs::canonical(file.parent_path()) / file.filename();
  return {fs::path(reference.file).lexically_relative(folder).string() + ":" + reference.name,
          reference};
}

const Target* target_for(const std::optional<messages::check::Gpu>& gpu) {
  const Target* usual = find_target(Text::standalone("the default target", "sm_90a"));
  if (!gpu) return usual;
  if (gpu->is_amd)
    return find_target(Text::standalone(gpu->name, fmt::format("gfx{:x}", gpu->architecture)));
  Target chip = *usual;
  chip.architecture = gpu->architecture;
  for (const Target* target : nvidia_cubin_targets()) {
    if (target->runs_on(chip)) return target;
  }
  return find_target(Text::standalone(gpu->name, "compute_80"));
}

void add_library(TomlText& text, const Targets& targets) {
  const Strings names = map_to_strings(
      targets, [](const Target* target) { return toml_value(std::string(target->name)); });
  text.add_table({"library"}, fmt::format("name = \"ops\"\ntargets = [{}]\n", join(names, ", ")));
}

// The name of an entry point is that of its table, and then its types.
bool is_named_by_an_operator(const manifest::Node& kernel, const manifest::Node& operators) {
  return std::ranges::any_of(operators.entries(), [&](const manifest::Node& table) {
    const manifest::Node* name = table.find("kernel");
    return name != nullptr && (name->text().value + "_").starts_with(kernel.key.value + "_");
  });
}

manifest::Manifest read_settings_and_operators(const manifest::Node& document) {
  manifest::Manifest settings = manifest::read_settings(document);
  const manifest::Node* operators = document.find("operator");
  if (operators == nullptr) return settings;
  manifest::Languages syntaxes;
  for (const languages::Language* language : languages::all_languages())
    syntaxes.push_back(&language->syntax);
  manifest::Manifest with_kernels = settings;
  if (const manifest::Node* kernels = document.find("kernel")) {
    for (const manifest::Node& table : kernels->entries()) {
      if (is_named_by_an_operator(table, *operators))
        with_kernels.kernels.push_back(manifest::read_kernel(table, syntaxes));
    }
  }
  const std::vector<manifest::EntryPoint> entries = manifest::list_entry_points(with_kernels);
  for (const manifest::Node& table : operators->entries()) {
    settings.operators.push_back(
        std::make_shared<const manifest::OperatorSpec>(manifest::read_operator(table, entries)));
  }
  return settings;
}

Error error_for_no_calls(const Function& function, const Watched& watched) {
  if (const std::optional<messages::Problem>& problem = watched.problem) {
    const bool is_unknown = problem->kind == messages::ProblemKind::unknown_name;
    return wrong_input({}, problem->message,
                       is_unknown ? suggest(problem->name, problem->known) : problem->hint);
  }
  if (watched.is_found) {
    return failure(fmt::format("the script never called {}", function.python),
                   "a call counts if it returns, and is not inside torch.compile");
  }
  return failure(fmt::format("the script never imported {}", function.python),
                 "check the name; Python must also run without -E, -I and -S");
}

class Recorder {
 public:
  Recorder(const fs::path& place, const Strings& targets, const Options& options)
      : options_(options),
        chosen_targets_(build::targets_from_arguments(targets)),
        path_(fs::weakly_canonical(place.extension() == ".toml" && !fs::is_directory(place)
                                       ? fs::absolute(place)
                                       : build::manifest_path_of(place))),
        folder_(path_.parent_path()),
        original_(fs::exists(path_) ? read_file(path_) : "") {
    check_file_size(display_path(path_), original_.size(), manifest::largest_manifest_mebibytes,
                    ExitStatus::wrong_input);
    for (const std::string& argument : options.functions) {
      Function function = read_function_option(argument, folder_);
      if (std::none_of(functions_.begin(), functions_.end(),
                       [&](const Function& other) { return other.python == function.python; }))
        functions_.push_back(std::move(function));
    }
  }

  Report run(const build::SessionOptions& session_options, Console& console) {
    const Recording recording = run_script(options_.command, checked_watch(), folder_);
    Report report;
    for (const Diagnostic& notice : recording.notices) report.problems.warn(notice);
    if (recording.status != 0) {
      report.problems.add(failure(fmt::format("the script ended with status {}", recording.status),
                                  "any calls that it made before that are recorded"));
    }
    TomlText text = manifest_with_library(recording.gpu);
    add_import_folders(text, recording);
    create_folders(folder_);
    const build::Project project{folder_, path_, "", read_settings_and_operators(text.root())};
    build::Session session(project, session_options, console);
    Tables tables(text, project.manifest, folder_);
    for (size_t i = 0; i < functions_.size(); ++i) {
      const Watched& watched = recording.functions[i];
      if (watched.calls.empty()) {
        if (recording.status == 0 || watched.problem)
          report.problems.add(error_for_no_calls(functions_[i], watched));
        continue;
      }
      report.problems.attempt(
          [&] { tables.add_calls(functions_[i].python, watched.calls, session.runner()); });
    }
    for (const Diagnostic& warning : tables.warnings()) report.problems.warn(warning);
    report.tables = tables.reports();
    if (!report.tables.empty()) write(text, report);
    return report;
  }

 private:
  [[nodiscard]] TomlText manifest_with_library(
      const std::optional<messages::check::Gpu>& gpu) const {
    TomlText text({display_path(path_), original_});
    if (text.find({"library"}) == nullptr)
      add_library(text, chosen_targets_.empty() ? Targets{target_for(gpu)} : chosen_targets_);
    return text;
  }

  // A script may run for a long time, so what is wrong with the manifest is reported before it
  // does.
  [[nodiscard]] messages::record::Watch checked_watch() const {
    TomlText text = manifest_with_library(std::nullopt);
    const manifest::Manifest settings = read_settings_and_operators(text.root());
    const Tables tables(text, settings, folder_);
    messages::record::Watch watch{
        .functions = {},
        .folder = watched_.path(),
        .target = languages::encode_target(
            *(chosen_targets_.empty() ? settings.default_target : chosen_targets_.front())),
        .device = options_.device,
        .runs_kernels = options_.runs_kernels,
        .saving = options_.saving};
    for (const Function& function : functions_) {
      tables.check(function.python);
      watch.functions.push_back(function.reference);
    }
    if (const manifest::Node* all = text.find({"function"});
        all != nullptr && is_written_as_value(*all)) {
      throw wrong_input(all->key.location, "no table can be added to an inline `function`",
                        "write each function under a header, as [function.NAME]");
    }
    return watch;
  }

  void add_import_folders(TomlText& text, const Recording& recording) const {
    for (const Watched& watched : recording.functions) {
      if (watched.import_folder.empty() || watched.calls.empty()) continue;
      const std::string folder = fs::proximate(watched.import_folder, folder_);
      merge_table(text, {"python"}, "", fmt::format("path = [{}]\n", toml_value(folder)));
    }
  }

  void write(const TomlText& text, Report& report) const {
    for (const TableReport& table : report.tables) {
      if (table.saved)
        write_saved_calls(folder_ / saved_calls_path(table.name), *table.saved, watched_.path());
    }
    report.manifest = path_;
    const std::optional<std::string> present = try_read_file(path_);
    if (present.value_or("") != original_) {
      report.manifest += ".recorded";
      report.problems.add(
          failure(fmt::format("{} was changed while the script ran", display_path(path_)),
                  fmt::format("it is left as it is; copy the tables that you need from {}",
                              display_path(report.manifest))));
    }
    const fs::perms permissions = present ? fs::status(path_).permissions() : fs::perms::unknown;
    write_file_if_changed(report.manifest, text.text());
    if (present) fs::permissions(report.manifest, permissions);
  }

  const Options& options_;
  Targets chosen_targets_;
  fs::path path_;
  fs::path folder_;
  std::string original_;
  std::vector<Function> functions_;
  TemporaryFolder watched_;
};

}  // namespace

Report record_calls(const fs::path& place, const Strings& targets, const Options& options,
                    const build::SessionOptions& session, Console& console) {
  return Recorder(place, targets, options).run(session, console);
}

}  // namespace precast::record

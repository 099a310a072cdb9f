#include "build/backends.hpp"

#include <fmt/format.h>

#include "base/process.hpp"
#include "binary/shared_library.hpp"
#include "build/discovery.hpp"

namespace precast::build {
namespace {

using manifest::BackendSpec;
using NamedTarget = manifest::Named<const Target*>;

Error backend_failure(const BackendSpec& backend, const Location& location,
                      const std::string& message, std::string hint = {}, std::string details = {}) {
  return {ExitStatus::failed,
          {{fmt::format("back end `{}`: {}", backend.name.value, message), location,
            std::move(hint), std::move(details)}}};
}

NamedTarget default_target_of(const Project& project, const BackendSpec& backend) {
  if (backend.default_target) return *backend.default_target;
  if (!backend.targets.empty()) return backend.targets.front();
  return {backend.name, project.manifest.default_target};
}

// The targets that its library must have code for.
std::vector<NamedTarget> targets_of(const Project& project, const BackendSpec& backend) {
  std::vector<NamedTarget> targets = backend.targets;
  const NamedTarget first = default_target_of(project, backend);
  if (std::none_of(targets.begin(), targets.end(),
                   [&](const NamedTarget& t) { return t.value == first.value; })) {
    targets.push_back(first);
  }
  return targets;
}

void check_program(const Project& project, const BackendSpec& backend, const Text& path,
                   Diagnostics& problems) {
  const fs::path file = project.folder / path.value;
  if (std::error_code ignored; !fs::is_regular_file(file, ignored)) {
    problems.add(backend_failure(backend, path.location, "there is no file " + display_path(file),
                                 "paths are relative to the manifest's folder"));
  } else if (!find_program(file)) {
    problems.add(backend_failure(backend, path.location, display_path(file) + " is not executable",
                                 "run `chmod +x` on it, and commit that"));
  }
}

void check_targets(const Project& project, const BackendSpec& backend, Diagnostics& problems) {
  const std::vector<NamedTarget> targets = targets_of(project, backend);
  if (!backend.targets.empty() && targets.size() > backend.targets.size()) {
    problems.add(backend_failure(backend, targets.back().name.location,
                                 "its `default_target` is not among its `targets`"));
  }
  if (!backend.least_capability) return;
  const int least = backend.least_capability->value;
  for (const auto& [name, target] : targets) {
    if (target->vendor != Target::Vendor::nvidia || target->architecture >= least) continue;
    problems.add(
        backend_failure(backend, name.location,
                        fmt::format("{} is below its `min_capability` of {}", target->name, least),
                        "give it `targets` or a `default_target` that it can run on"));
  }
}

std::string last_lines(const std::string& output) {
  constexpr size_t most_lines = 30;
  Strings lines = split(trim(output), '\n');
  if (lines.size() > most_lines) lines.erase(lines.begin(), lines.end() - most_lines);
  return join(lines, "\n");
}

void inspect_library(const Project& project, const BackendSpec& backend,
                     const binary::SharedLibrary& library) {
  Diagnostics problems;
  const std::string& file = backend.output.value;
  const std::set<std::string> found = library.architectures();
  for (const auto& [name, target] : targets_of(project, backend)) {
    // A script that is told 90 may build for sm_90 or for sm_90a.
    std::string plain(target->name);
    if (target->vendor == Target::Vendor::nvidia && plain.ends_with('a')) plain.pop_back();
    if (found.contains(plain) || found.contains(plain + "a")) continue;
    problems.add(backend_failure(backend, name.location,
                                 fmt::format("{} has no code for {}", file, target->name),
                                 found.empty() ? "it has no GPU code at all"
                                               : fmt::format("it has {}", fmt::join(found, ", "))));
  }
  for (const Text& symbol : backend.symbols) {
    if (library.exports(symbol.value)) continue;
    problems.add(backend_failure(backend, symbol.location,
                                 fmt::format("{} does not export `{}`", file, symbol.value),
                                 R"(is it declared extern "C", with default visibility?)"));
  }
  if (backend.abi_version) {
    const auto& [symbol, wanted] = *backend.abi_version;
    const std::optional<int32_t> version = library.constant(symbol.value);
    if (!version) {
      problems.add(backend_failure(
          backend, symbol.location,
          fmt::format("{} gives no ABI version as `{}`", file, symbol.value),
          "export an int of that name, or a function that only returns one; or set `abi_symbol`"));
    } else if (*version != wanted) {
      problems.add(
          backend_failure(backend, symbol.location,
                          fmt::format("{} has ABI version {}, not {}", file, *version, wanted)));
    }
  }
  problems.throw_if_failed();
}

}  // namespace

void check_backend(const Project& project, const BackendSpec& backend) {
  Diagnostics problems;
  check_program(project, backend, backend.script, problems);
  if (backend.test) check_program(project, backend, *backend.test, problems);
  for (const Text& pattern : backend.sources) {
    if (!expand_pattern(project.folder, pattern.value).empty()) continue;
    problems.add(backend_failure(backend, pattern.location,
                                 fmt::format("no file matches `{}`", pattern.value),
                                 "paths are relative to the manifest's folder"));
  }
  check_targets(project, backend, problems);
  for (const auto& [key, is_given] : {std::pair{"test", backend.test.has_value()},
                                      {"tolerance", backend.tolerance.has_value()}}) {
    if (backend.status.value != "validated" || is_given) continue;
    problems.add(backend_failure(backend, backend.status.location,
                                 fmt::format("it is `validated`, but has no `{}`", key),
                                 R"(add one, or set status = "experimental")"));
  }
  problems.throw_if_failed();
}

void check_for_undeclared_sources(const Project& project) {
  std::set<std::string> declared;
  for (const BackendSpec& backend : project.manifest.backends) {
    for (const Text& pattern : backend.sources) {
      for (std::string& path : expand_pattern(project.folder, pattern.value))
        declared.insert(std::move(path));
    }
  }
  for (const manifest::Reference* source : project.manifest.references()) {
    declared.insert(fs::path(source->container.value).lexically_normal());
  }
  Strings undeclared = project_files(project.folder);
  std::erase_if(undeclared, [&](const std::string& path) {
    return !path.ends_with(".cu") || declared.contains(path);
  });
  if (undeclared.empty()) return;
  throw failure(
      fmt::format(
          "{} is in no back end's `sources`{}", display_path(project.folder / undeclared[0]),
          undeclared.size() > 1 ? fmt::format(", nor are {} more", undeclared.size() - 1) : ""),
      "nothing would compile it; declare it, or delete it",
      undeclared.size() > 1 ? join(undeclared, "\n") : "");
}

void build_backend(const Project& project, const BackendSpec& backend, const Toolchain& toolchain,
                   const fs::path& out) {
  check_backend(project, backend);
  const Target& target = *default_target_of(project, backend).value;
  const TemporaryFolder folder;
  const std::string capability = target.vendor == Target::Vendor::amd
                                     ? std::string(target.name)
                                     : std::to_string(target.architecture);
  const Command command{{project.folder / backend.script.value, folder.path(), capability},
                        project.folder,
                        toolchain.environment()};
  const std::optional<CommandResult> result = run_command_within(command, backend.seconds);
  const Location& script = backend.script.location;
  if (!result || result->status != 0) {
    throw backend_failure(
        backend, script,
        result ? fmt::format("its script failed with status {}", result->status)
               : fmt::format("its script was stopped after {} seconds", backend.seconds),
        result ? "" : "raise its `timeout`", result ? last_lines(result->output) : "");
  }

  const std::optional<std::string> image = try_read_file(folder.path() / backend.output.value);
  if (!image) {
    const Strings left = project_files(folder.path());
    throw backend_failure(backend, backend.output.location,
                          fmt::format("its script left no {}", backend.output.value),
                          left.empty() ? "it is to write into the folder that is its first argument"
                                       : "it left " + join(left, ", "));
  }
  try {
    inspect_library(project, backend, binary::SharedLibrary(*image));
  } catch (const binary::MalformedImage& error) {
    throw backend_failure(backend, backend.output.location,
                          fmt::format("cannot read {}: {}", backend.output.value, error.what()));
  }
  write_file_if_changed(out / "lib" / fs::path(backend.output.value).filename(), *image);
}

std::optional<std::string> test_backend(const Project& project, const BackendSpec& backend,
                                        const Toolchain& toolchain, std::string_view device) {
  constexpr int skipped_status = 77;  // as in Automake and Meson
  if (!backend.test) return "it has no `test`";
  const TemporaryFolder out;
  build_backend(project, backend, toolchain, out.path());
  Command command{{project.folder / backend.test->value, out.path() / "lib"},
                  project.folder,
                  toolchain.environment()};
  if (backend.tolerance) command.arguments.push_back(fmt::format("{}", *backend.tolerance));
  command.environment["PRECAST_DEVICE"] = device;
  const std::optional<CommandResult> result = run_command_within(command, backend.seconds);
  const Location& place = backend.test->location;
  if (!result) {
    throw backend_failure(backend, place,
                          fmt::format("its test was stopped after {} seconds", backend.seconds),
                          "raise its `timeout`");
  }
  if (result->status == skipped_status) return "its test asked to be skipped";
  if (result->status == 0) return std::nullopt;
  throw backend_failure(
      backend, place, fmt::format("its test failed with status {}", result->status),
      device == "cpu" ? "if it needs a GPU, have it exit with 77 when PRECAST_DEVICE is `cpu`" : "",
      last_lines(result->output));
}

}  // namespace precast::build

#include "build/provenance.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "base/installation.hpp"
#include "base/paths.hpp"
#include "build/packages.hpp"

namespace precast::build {
namespace {

using cache::Aspect;

bool is_below(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

// As in a virtual environment inside the project.
bool is_installed(const fs::path& path) {
  return contains(path, "site-packages") || contains(path, "dist-packages");
}

void add_target(Targets& targets, const Target* target) {
  if (!contains(targets, target))
    targets.insert(std::upper_bound(targets.begin(), targets.end(), target), target);
}

// The part of a path before its first `..`, and the rest.
std::pair<fs::path, std::string> split_at_climb(const std::string& path) {
  const size_t at = std::min((path + "/").find("/../"), path.size());
  return {path.substr(0, at), path.substr(at)};
}

// A path without `..` that names the same file.
std::string plain_path(const std::string& path) {
  std::error_code ignored;
  const fs::path normal = fs::path(path).lexically_normal();
  return fs::equivalent(path, normal, ignored) ? normal : fs::weakly_canonical(path, ignored);
}

std::string state_in_lock(const cache::Input& input, const std::string& state) {
  if (input.aspect == Aspect::link && state.empty()) return std::string(lock::no_link);
  if (state.empty() || state == cache::folder_state || state == cache::special_state) return state;
  if (input.aspect == Aspect::status) return lock::size_of(input.name);
  if (input.aspect != Aspect::content) return state;
  const std::string bytes = try_read_file(input.name).value_or("");
  if (sha256(bytes) != state) throw ChangedMeanwhile();
  return lock::digest_of(bytes);
}

bool is_file_that_was_read(const cache::Input& input, const std::string& state) {
  return input.aspect == Aspect::content && !state.empty() && state != cache::folder_state;
}

void add_to_lock(lock::Lock& lock, const cache::Input& input, const std::string& path,
                 const std::string& state) {
  if (state.empty()) {
    lock.absent.insert(path);
  } else if (input.aspect == Aspect::listing) {
    lock.listings[path] = state;
  } else if (input.aspect == Aspect::link) {
    lock.links[path] = state;
  } else if (is_file_that_was_read(input, state)) {
    lock.sources[path] = state;
  } else if (!lock.sources.contains(path)) {
    lock.present.try_emplace(path, state);  // inputs are sorted with the most exact aspect first
  }
}

}  // namespace

void Provenance::widen_to(const fs::path& path) {
  while (!is_below(path.lexically_normal(), common_folder_))
    common_folder_ = common_folder_.parent_path();
}

void Provenance::add_sources(Session& session) {
  if (session.results().saw_changing_input()) throw ChangedMeanwhile();
  // The tool's version stands for its own code, and for the programs that stand in for a GPU.
  const fs::path resources = resource_folder("python").parent_path();
  const auto is_tools_own = [&](const std::string& name) {
    return std::ranges::any_of(
        std::array{"python", "target-device", "cpu-driver"},
        [&](const char* folder) { return starts_in(name, (resources / folder).native()); });
  };
  for (const auto& [input, role] : session.results().roles()) {
    if (!role.is_source() || is_tools_own(input.name)) continue;
    const std::string& state = session.fingerprints().of(input).digest;
    if (!cache::Fingerprints::is_unchanged(input.key(), session.fingerprints().of(input)))
      throw ChangedMeanwhile();
    if (state != cache::special_state)
      sources_[input] = {state_in_lock(input, state), role.is_relative};
  }
}

std::optional<std::string> Provenance::path_in_lock(const cache::Input& input) const {
  if (input.aspect == Aspect::variable) return std::nullopt;
  const auto [start, rest] = split_at_climb(input.name);
  std::string relative = without_dots(start.lexically_relative(root_).string() + rest);
  if (is_installed(relative)) return std::nullopt;
  const fs::path normal = fs::path(input.name).lexically_normal();
  const bool climbs_from_link = !rest.empty() && plain_path(input.name) != normal;
  if (is_below(start, common_folder_) && (climbs_from_link || is_below(normal, common_folder_)))
    return relative;

  // Such as `../settings.json`. A path from the home folder is elsewhere on another machine.
  const Source& source = sources_.at(input);
  const bool is_from_home = sources_.contains({Aspect::variable, "HOME"}) &&
                            is_below(normal, environment_variable("HOME"));
  const fs::path above = common_folder_.parent_path();
  const bool is_nearby = above.has_relative_path() && is_below(normal, above) && !is_from_home;
  return source.state.empty() && source.is_relative && is_nearby ? std::optional(relative)
                                                                 : std::nullopt;
}

std::optional<Diagnostic> Provenance::unlocked_inputs() const {
  std::set<std::string> names;
  for (const auto& [input, source] : sources_) {
    if (!source.is_relative || is_file_that_was_read(input, source.state) || path_in_lock(input))
      continue;
    names.insert(input.aspect == Aspect::variable ? "the variable " + input.name : input.name);
  }
  if (names.empty()) return std::nullopt;
  return Diagnostic{.message = fmt::format(
                        "the kernels depend on {}{}, which a lock cannot check", *names.rbegin(),
                        names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : ""),
                    .hint = "keep their settings in the project, or in `[python] env`",
                    .details = names.size() > 1 ? fmt::format("{}", fmt::join(names, "\n")) : "",
                    .is_warning = true};
}

void Provenance::add(const Project& project, Session& session, const Library& library) {
  const manifest::PythonSpec& python = project.manifest.python;
  widen_to(project.folder);
  for (const Text& folder : python.path) widen_to(project.folder / folder.value);
  for (const manifest::KernelSpec& kernel : project.manifest.kernels) {
    for (const manifest::VariantSpec& spec : kernel.variants) {
      for (const Text& folder : spec.cuda.include_folders) widen_to(project.folder / folder.value);
    }
  }
  for (const manifest::Reference* reference : project.manifest.references()) {
    if (!reference->is_file()) continue;
    fs::path folder =
        (project.folder / reference->container.value).lexically_normal().parent_path();
    while (fs::exists(folder / "__init__.py") && folder.has_relative_path())
      folder = folder.parent_path();
    widen_to(folder);
  }

  add_sources(session);

  const auto line_info = python.environment.find("TRITON_DISABLE_LINE_INFO");
  has_line_info_ |= line_info != python.environment.end() &&
                    !contains(Strings{"1", "true", "on", "yes", "y"}, to_lower(line_info->second));
  for (const Target* target : library.targets) add_target(targets_, target);
  for (const Kernel* kernel : kernels_of(library)) {
    for (const std::string& generator : kernel->generators)
      add_target(generators_[generator], kernel->target);
  }
}

void Provenance::record_in(lock::Lock& lock) const {
  const auto name_of = [](const Target* target) { return target->name; };
  lock.targets = map_to_strings(targets_, name_of);
  lock.has_line_info = has_line_info_;
  lock.generators = {fmt::format("precast {}", tool_version())};
  for (const auto& [generator, targets] : generators_) {
    lock.generators.insert(targets == targets_
                               ? generator
                               : generator + " for " + join(map_to_strings(targets, name_of), " "));
  }

  lock::Digests elsewhere;
  for (const auto& [input, source] : sources_) {
    if (const std::optional<std::string> path = path_in_lock(input)) {
      add_to_lock(lock, input, *path, source.state);
    } else if (is_file_that_was_read(input, source.state)) {
      elsewhere[plain_path(input.name)] = source.state;
    }
  }
  const std::map<std::string, PackageFile> identified = identify_package_files(
      map_to_strings(elsewhere, [](const auto& entry) { return entry.first; }));
  for (const auto& [path, digest] : elsewhere) {
    const auto file = identified.find(path);
    if (file == identified.end()) {
      throw failure(
          fmt::format("the kernels read {}, which a lock cannot name", path),
          "move it into the project or an installed package, or add its folder to `[python] path`");
    }
    const auto& [name, version, imported] = file->second;
    const auto names_it = [&](const auto& generator) {
      return generator.first.starts_with(file->second.package + " ");
    };
    if (std::any_of(generators_.begin(), generators_.end(), names_it)) continue;
    lock.packages[name].version = version;
    lock.packages[name].sources[imported] = digest;
  }
}

}  // namespace precast::build

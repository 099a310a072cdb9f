#include "build/provenance.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"
#include "base/installation.hpp"
#include "build/packages.hpp"

namespace precast::build {
namespace {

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

Error changed_meanwhile() {
  return failure("a source changed while it was being compiled", "run `precast vendor` again");
}

}  // namespace

void Provenance::widen_to(const fs::path& path) {
  while (!is_below(path.lexically_normal(), common_folder_))
    common_folder_ = common_folder_.parent_path();
}

void Provenance::add(const Project& project, Session& session, const Library& library) {
  const manifest::PythonSpec& python = project.manifest.python;
  widen_to(project.folder);
  for (const Text& folder : python.path) widen_to(project.folder / folder.value);
  for (const manifest::KernelSpec& kernel : project.manifest.kernels) {
    for (const manifest::Recipe& recipe : kernel.recipes) {
      for (const Text& folder : recipe.cuda.include_folders)
        widen_to(project.folder / folder.value);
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

  if (session.results().saw_changing_input()) throw changed_meanwhile();
  for (const std::string& path : session.results().sources()) {
    if (is_below(path, resource_folder("python"))) continue;
    const std::optional<std::string> bytes = try_read_file(path);
    if ((bytes ? sha256(*bytes) : "") != session.fingerprints().of(path).digest)
      throw changed_meanwhile();
    digests_[path] = bytes ? lock::digest_of(*bytes) : "";
  }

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

  Strings elsewhere;
  for (const auto& [path, digest] : digests_) {
    const std::string relative = fs::path(path).lexically_relative(root_);
    const bool is_ours = is_below(path, common_folder_) && !is_installed(relative);
    if (is_ours && digest.empty()) lock.absent.insert(relative);
    if (is_ours && !digest.empty()) lock.sources[relative] = digest;
    if (!is_ours && !digest.empty()) elsewhere.push_back(path);
  }
  const std::map<std::string, PackageFile> identified = identify_package_files(elsewhere);
  for (const std::string& path : elsewhere) {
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
    lock.packages[name].sources[imported] = digests_.at(path);
  }
}

}  // namespace precast::build

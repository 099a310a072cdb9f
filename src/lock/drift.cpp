#include "lock/drift.hpp"

#include <fmt/format.h>

namespace precast::lock {
namespace {

void compare_declarations(const Declarations& locked, const Declarations& present, Strings& drift) {
  for (const auto& [name, declaration] : locked) {
    const auto now = present.find(name);
    if (now == present.end()) {
      drift.push_back(fmt::format("[{}] was removed", name));
    } else if (now->second.digest != declaration.digest) {
      drift.push_back(fmt::format("[{}] has changed", name));
    }
  }
  for (const auto& [name, declaration] : present) {
    if (!locked.contains(name)) drift.push_back(fmt::format("[{}] was added", name));
  }
}

void compare_sources(const Lock& lock, const fs::path& folder, Strings& drift) {
  for (const auto& [path, digest] : lock.sources) {
    const std::optional<std::string> bytes = try_read_file(folder / path);
    if (!bytes || digest_of(*bytes) != digest)
      drift.push_back(path + (bytes ? " has changed" : " is missing"));
  }
  for (const std::string& path : lock.absent) {
    if (std::error_code ignored; fs::exists(folder / path, ignored)) {
      drift.push_back(path + " is new, and would be imported");
    }
  }
}

void compare_artifacts(const Digests& artifacts, const fs::path& tree, Strings& drift) {
  std::map<std::string, std::string> missing;  // by file name
  for (const auto& [path, digest] : artifacts) {
    const std::optional<std::string> bytes = try_read_file(tree / path);
    if (!bytes) missing[fs::path(path).filename()] = path;
    if (!bytes || digest_of(*bytes) != digest) {
      drift.push_back(fmt::format("{}/{} is {}", tree_name, path, bytes ? "altered" : "missing"));
    }
  }
  for (const std::string& path : files_below(tree)) {
    if (artifacts.contains(path)) continue;
    const auto moved = missing.find(fs::path(path).filename());
    drift.push_back(moved == missing.end()
                        ? fmt::format("{}/{} is not in the lock", tree_name, path)
                        : fmt::format("{0}/{1} is in the wrong folder, and belongs in {0}/{2}",
                                      tree_name, path,
                                      fs::path(moved->second).parent_path().string()));
  }
}

}  // namespace

Strings files_below(const fs::path& tree) {
  Strings paths;
  std::error_code ignored;
  const size_t prefix = (tree / "").string().size();
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(tree, ignored)) {
    // A file browser leaves this wherever it has been.
    if (entry.path().filename() == ".DS_Store" || (!entry.is_symlink() && entry.is_directory()))
      continue;
    paths.push_back(entry.path().string().substr(prefix));
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

Strings find_drift(const Lock& lock, const fs::path& folder) {
  Strings drift;
  if (!lock.manifest.empty()) {
    compare_declarations(lock.declarations,
                         declarations_in(try_read_file(folder / lock.manifest).value_or("")),
                         drift);
  }
  compare_sources(lock, folder, drift);
  compare_artifacts(lock.artifacts, folder / tree_name, drift);
  return drift;
}

}  // namespace precast::lock

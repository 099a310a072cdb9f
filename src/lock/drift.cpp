#include "lock/drift.hpp"

#include <fmt/format.h>

#include "base/listing.hpp"
#include "cache/input.hpp"

namespace precast::lock {
namespace {

// Reading a device or a pipe might never end.
std::optional<std::string> read_plain_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) ? try_read_file(path) : std::nullopt;
}

// The tree, with links followed. In a sandbox where each file is a link, it is beside the real
// lock.
class RealTree {
 public:
  explicit RealTree(const fs::path& project)
      : as_named_(real_path(project / tree_name)),
        beside_lock_(real_path(project / lock_name).parent_path() / tree_name) {}

  [[nodiscard]] bool is_left_by(const fs::path& file) const {
    const fs::path real = real_path(file);
    return !real.empty() && !stays_inside(real.lexically_relative(as_named_)) &&
           !stays_inside(real.lexically_relative(beside_lock_));
  }

 private:
  static fs::path real_path(const fs::path& path) {
    std::error_code ignored;
    return fs::canonical(path, ignored);
  }

  fs::path as_named_;
  fs::path beside_lock_;
};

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
    const std::optional<std::string> bytes = read_plain_file(folder / path);
    if (!bytes || digest_of(*bytes) != digest)
      drift.push_back(path + (bytes ? " has changed" : " is missing"));
  }
  for (const std::string& path : lock.absent) {
    if (std::error_code ignored; fs::exists(folder / path, ignored)) {
      drift.push_back(path + " is new, and the kernels look for it");
    }
  }
}

void compare_lookups(const Lock& lock, const fs::path& folder, Strings& drift) {
  for (const auto& [path, state] : lock.present) {
    const std::string type = cache::Input{cache::Aspect::presence, folder / path}.state();
    if (type != state && size_of(folder / path) != state)
      drift.push_back(path + (type.empty() ? " is missing" : " has changed"));
  }
  for (const auto& [path, digest] : lock.listings) {
    if (listing_digest(folder / path) != digest)
      drift.push_back(fmt::format("the folder {} has gained or lost an entry", path));
  }
  // In a sandbox where each file is a link, the project's own links are beside the real lock.
  std::error_code ignored;
  const fs::path real = fs::canonical(folder / lock_name, ignored).parent_path();
  for (const auto& [path, digest] : lock.links) {
    const std::string target = cache::Input{cache::Aspect::link, real / path}.state();
    if ((target.empty() ? no_link : target) != digest)
      drift.push_back(path + " leads to another place");
  }
}

// A file browser leaves the first wherever it has been, and `cargo build` leaves the others.
bool is_no_artifact(const std::string& path) {
  return fs::path(path).filename() == ".DS_Store" || path == "rust/Cargo.lock" ||
         path == "rust/target";
}

void compare_artifacts(const Digests& artifacts, const fs::path& folder, Strings& drift) {
  const fs::path tree = folder / tree_name;
  const RealTree real_tree(folder);
  std::map<std::string, std::string> missing;  // by file name
  for (const auto& [path, digest] : artifacts) {
    if (real_tree.is_left_by(tree / path)) {
      drift.push_back(fmt::format("{0}/{1} leads outside {0}/, by a link", tree_name, path));
      continue;
    }
    const std::optional<std::string> bytes = read_plain_file(tree / path);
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
  for (fs::recursive_directory_iterator entry(tree, ignored), end; entry != end; ++entry) {
    std::string path = entry->path().string().substr(prefix);
    if (is_no_artifact(path)) {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink() || !entry->is_directory()) {
      paths.push_back(std::move(path));
    }
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

Strings find_drift(const Lock& lock, const fs::path& folder) {
  Strings drift;
  if (!lock.manifest.empty()) {
    compare_declarations(lock.declarations,
                         declarations_in(read_plain_file(folder / lock.manifest).value_or("")),
                         drift);
  }
  compare_sources(lock, folder, drift);
  compare_lookups(lock, folder, drift);
  compare_artifacts(lock.artifacts, folder, drift);
  return drift;
}

}  // namespace precast::lock

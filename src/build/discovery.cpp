#include "build/discovery.hpp"

#include <fnmatch.h>

#include <set>
#include <span>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "build/project.hpp"

namespace precast::build {
namespace {

bool holds(const fs::path& folder, std::string_view name) {
  std::error_code ignored;
  return fs::exists(folder / name, ignored);
}

bool is_foreign(const fs::path& folder) {
  const std::string name = folder.filename();
  return name.starts_with('.') || name == "node_modules" || name == "site-packages" ||
         holds(folder, "pyvenv.cfg") || holds(folder, "CMakeCache.txt") ||
         holds(folder, "conda-meta");
}

template <typename Skip>
std::vector<fs::path> walk_files(const fs::path& folder, const Skip& skips) {
  std::vector<fs::path> files;
  fs::recursive_directory_iterator entries(folder, fs::directory_options::skip_permission_denied);
  for (; entries != fs::end(entries); ++entries) {
    std::error_code ignored;
    if (!entries->is_directory(ignored)) {
      files.push_back(entries->path());
    } else if (is_foreign(entries->path()) || skips(entries->path())) {
      entries.disable_recursion_pending();
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

void add_matches(const fs::path& root, const fs::path& so_far, std::span<const std::string> parts,
                 std::set<std::string>& found) {
  std::error_code ignored;
  if (parts.empty()) {
    if (fs::is_regular_file(root / so_far, ignored)) found.insert(so_far.lexically_normal());
    return;
  }
  const std::string& part = parts.front();
  if (part.find_first_of("*?[") == std::string::npos)
    return add_matches(root, so_far / part, parts.subspan(1), found);
  if (part == "**") add_matches(root, so_far, parts.subspan(1), found);
  for (const fs::directory_entry& entry : fs::directory_iterator(root / so_far, ignored)) {
    const fs::path name = entry.path().filename();
    if (part == "**" && entry.is_directory(ignored)) {
      if (!entry.is_symlink() && !is_foreign(entry.path()))
        add_matches(root, so_far / name, parts, found);
    } else if (fnmatch(part.c_str(), name.c_str(), FNM_PERIOD) == 0) {
      add_matches(root, so_far / name, parts.subspan(1), found);
    }
  }
}

}  // namespace

std::vector<fs::path> find_manifests(const fs::path& folder) {
  if (std::error_code ignored; !fs::is_directory(folder, ignored)) {
    throw wrong_input({}, display_path(folder) + " is not a folder",
                      "--all takes the folder to search with -C");
  }
  std::vector<fs::path> manifests = walk_files(folder, [](const fs::path&) { return false; });
  std::erase_if(manifests, [](const fs::path& path) { return path.filename() != manifest_name; });
  if (manifests.empty()) {
    throw wrong_input({}, "there is no precast.toml below " + display_path(fs::absolute(folder)),
                      "name the folder to search with -C");
  }
  return manifests;
}

std::vector<std::string> project_files(const fs::path& folder) {
  const auto is_apart = [](const fs::path& below) {
    return holds(below, manifest_name) || holds(below, ".precast");
  };
  return map_to_strings(walk_files(folder, is_apart),
                        [&](const fs::path& path) { return path.lexically_relative(folder); });
}

std::vector<std::string> expand_pattern(const fs::path& folder, const std::string& pattern) {
  std::set<std::string> found;
  add_matches(folder, pattern.starts_with('/') ? "/" : "", split(pattern, '/'), found);
  return {found.begin(), found.end()};
}

}  // namespace precast::build

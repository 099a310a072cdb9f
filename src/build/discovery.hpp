// Finds files below a folder, and skips what is not the project's own: hidden folders, virtual
// environments, node_modules and CMake's build trees. Links to folders are not followed.
#pragma once

#include <vector>

#include "base/files.hpp"

namespace precast::build {

// Each precast.toml, sorted. Throws Error if there is none.
std::vector<fs::path> find_manifests(const fs::path& folder);

// Relative to the folder, and sorted. Folders with a manifest of their own are left out.
std::vector<std::string> project_files(const fs::path& folder);

// With `*`, `?` and `[...]` inside a name, and `**` for any number of folders.
std::vector<std::string> expand_pattern(const fs::path& folder, const std::string& pattern);

}  // namespace precast::build

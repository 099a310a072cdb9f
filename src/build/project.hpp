#pragma once

#include <vector>

#include "base/files.hpp"
#include "manifest/manifest.hpp"

namespace precast::build {

constexpr std::string_view manifest_name = "precast.toml";

struct Project {
  fs::path folder;  // what the manifest's paths are relative to
  fs::path manifest_path;
  std::string manifest_text;
  manifest::Manifest manifest;
  bool has_all_targets = true;
  bool uses_tuning_file = false;  // one that a command line declares has none
};

// `place` is the manifest or its folder.
fs::path manifest_path_of(const fs::path& place);

// Any `targets` replace the manifest's. Throws Error.
Project open_project(const fs::path& place, const Strings& targets);

// Throws Error if a folder of `[python] path` is not there.
void check_python_path(const Project& project);

// Values of --target, each of which may be a list with commas. Throws Error.
Targets targets_from_arguments(const Strings& arguments);

}  // namespace precast::build

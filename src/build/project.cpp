#include "build/project.hpp"
#include "languages/registry.hpp"

#include <fmt/format.h>

namespace precast::build {

Targets targets_from_arguments(const Strings& arguments) {
  std::vector<Text> names;
  for (const std::string& argument : arguments) {
    for (Text& name : manifest::split_text(Text::standalone("--target", argument), ',')) {
      names.push_back(std::move(name));
    }
  }
  return find_targets(names);
}

fs::path manifest_path_of(const fs::path& place) {
  std::error_code ignored;
  return fs::absolute(fs::is_regular_file(place, ignored) ? place : place / manifest_name);
}

void check_python_path(const Project& project) {
  for (const Text& folder : project.manifest.python.path) {
    if (std::error_code ignored; fs::exists(project.folder / folder.value, ignored)) continue;
    throw wrong_input(
        folder.location,
        fmt::format("there is no folder {}", display_path(project.folder / folder.value)),
        "paths are relative to the manifest's folder");
  }
}

Project open_project(const fs::path& place, const Strings& targets) {
  const fs::path path = manifest_path_of(place);
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) {
    throw wrong_input({}, fmt::format("there is no {}", display_path(path)),
                      "name the manifest's folder with -C, or start a project with `precast init`");
  }
  check_file_size(display_path(path), fs::file_size(path), manifest::largest_manifest_mebibytes,
                  ExitStatus::wrong_input);
  const std::string text = read_file(path);
  const fs::path folder = fs::canonical(path.parent_path());
  Project project{folder, folder / path.filename(), text,
                  languages::read_manifest({display_path(path), text})};
  project.uses_tuning_file = true;
  if (!targets.empty()) {
    project.manifest.targets = targets_from_arguments(targets);
    project.manifest.default_target =
        targets_from_arguments({split(targets.front(), ',').front()}).front();
    project.has_all_targets = false;
  }
  return project;
}

}  // namespace precast::build

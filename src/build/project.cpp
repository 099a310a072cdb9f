#include "build/project.hpp"

#include <fmt/format.h>

#include "base/hash.hpp"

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

Project open_project(const fs::path& place, const Strings& targets) {
  std::error_code ignored;
  const fs::path path =
      fs::absolute(fs::is_regular_file(place, ignored) ? place : place / "precast.toml");
  if (!fs::is_regular_file(path, ignored)) {
    throw wrong_input({}, fmt::format("there is no {}", display_path(path)),
                      "name the manifest's folder with -C, or start a project with `precast init`");
  }
  const std::string text = read_file(path);
  const fs::path folder = fs::canonical(path.parent_path());
  Project project{folder, folder / path.filename(), sha256(text),
                  manifest::read_manifest({display_path(path), text})};
  if (!targets.empty()) {
    project.manifest.targets = targets_from_arguments(targets);
    project.has_all_targets = false;
  }
  return project;
}

}  // namespace precast::build

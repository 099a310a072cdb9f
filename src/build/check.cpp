#include "build/check.hpp"

#include "build/backends.hpp"
#include "build/vendor.hpp"
#include "languages/python_source.hpp"
#include "manifest/entry_points.hpp"

namespace precast::build {

void check_project(const fs::path& place, bool checks_packages, Outcomes& outcomes) {
  const fs::path path = manifest_path_of(place);
  const fs::path folder = path.parent_path();
  const std::string label = display_path(path);
  // Kernels that CMake declares have a lock and no manifest.
  const bool is_only_locked = !fs::exists(path) && is_vendored(folder);
  std::optional<Project> project;
  if (!is_only_locked) {
    outcomes.attempt(label, "declarations", [&] {
      project = open_project(path, {});
      Diagnostics missing;
      missing.attempt([&] { check_python_path(*project); });
      for (const manifest::Reference* reference : project->manifest.references()) {
        missing.attempt([&] { languages::check_source_exists(*reference, project->folder); });
      }
      for (const manifest::EntryPoint& entry : manifest::list_entry_points(project->manifest)) {
        for (const auto& helper : {entry.test().inputs, entry.test().reference}) {
          if (helper)
            missing.attempt([&] { languages::check_source_exists(*helper, project->folder); });
        }
      }
      missing.throw_if_failed();
    });
  }
  if (project && !project->manifest.backends.empty()) {
    for (const manifest::BackendSpec& backend : project->manifest.backends) {
      outcomes.attempt(label, "backend " + backend.name.value,
                       [&] { check_backend(*project, backend); });
    }
    outcomes.attempt(label, "CUDA sources", [&] { check_for_undeclared_sources(*project); });
  }
  if (is_vendored(folder))
    outcomes.attempt(label, "vendored tree", [&] { checked_lock(folder, checks_packages); });
}

}  // namespace precast::build

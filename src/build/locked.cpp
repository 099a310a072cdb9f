#include "build/locked.hpp"

#include <fmt/format.h>

#include "cache/input.hpp"

namespace precast::build {
namespace {

Error not_vendored(const Target& wanted, const lock::Lock& lock) {
  std::string choice = fmt::format("choose among {}", join(lock.targets, ", "));
  for (const std::string& name : lock.targets) {
    if (!find_target({name, {}})->runs_on(wanted)) continue;
    choice += fmt::format(" ({} code runs on {})", name, wanted.name);
    break;
  }
  return wrong_input({}, fmt::format("{} is not vendored", wanted.name),
                     choice +
                         "; or add it to `targets` and run `precast vendor`; or build without "
                         "--locked, which takes Python");
}

}  // namespace

LibrarySources locked_sources(const Project& project, const lock::Lock& lock, bool has_kernels) {
  if (lock.manifest != project.manifest_path.filename()) {
    throw failure(fmt::format("{} is not the lock of {}", lock::lock_name,
                              display_path(project.manifest_path)),
                  "give each manifest a folder of its own, and run `precast vendor` there");
  }
  Strings omitted = lock.targets;
  for (const Target* target : project.manifest.targets) {
    if (!contains(lock.targets, target->name)) throw not_vendored(*target, lock);
    if (has_kernels) std::erase(omitted, target->name);
  }
  LibrarySources sources{lock.library, {}, map_to_strings(omitted, emit::omission_macro)};
  for (const auto& [path, digest] : lock.artifacts) {
    std::string bytes = read_file(project.folder / lock::tree_name / path);
    // So that a checkout's line ends make no difference to the library.
    sources.files[path] = bytes.find('\0') == std::string::npos
                              ? replace_all(std::move(bytes), "\r\n", "\n")
                              : std::move(bytes);
  }
  return sources;
}

Strings locked_inputs(const Project& project, const lock::Lock& lock) {
  using cache::Aspect;
  Strings keys{project.folder / lock::lock_name};
  const auto add = [&](Aspect aspect, const fs::path& path) {
    keys.push_back(cache::Input{aspect, project.folder / path}.key());
  };
  for (const auto& [path, digest] : lock.sources) add(Aspect::content, path);
  for (const std::string& path : lock.absent) add(Aspect::content, path);
  for (const auto& [path, state] : lock.present) add(Aspect::status, path);
  for (const auto& [path, digest] : lock.listings) add(Aspect::listing, path);
  for (const auto& [path, digest] : lock.links) add(Aspect::link, path);
  for (const auto& [path, digest] : lock.artifacts)
    add(Aspect::content, fs::path(lock::tree_name) / path);
  return keys;
}

}  // namespace precast::build

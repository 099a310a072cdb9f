#include "build/packages.hpp"

#include <fmt/format.h>

#include "worker/pool.hpp"

namespace precast::build {

std::map<std::string, PackageFile> identify_package_files(const Strings& paths) {
  std::map<std::string, PackageFile> files;
  if (paths.empty()) return files;
  const Json answer = worker::ask_interpreter({{"job", "packages.identify"}, {"paths", paths}});
  for (const auto& [path, file] : answer.at("files").items())
    files[path] = {file.at("package"), file.at("version"), file.at("path")};
  return files;
}

Strings find_package_drift(const lock::Lock& lock) {
  if (lock.packages.empty()) return {};
  Json wanted = Json::object();
  for (const auto& [name, package] : lock.packages) {
    wanted[name] = map_to_strings(package.sources, [](const auto& source) { return source.first; });
  }
  const Json answer = worker::ask_interpreter({{"job", "packages.locate"}, {"packages", wanted}});

  Strings drift;
  for (const auto& [name, package] : lock.packages) {
    const Json& found = answer.at("packages").at(name);
    if (found.at("files").empty()) {
      drift.push_back(fmt::format("the package {} is not installed", name));
      continue;
    }
    if (found.at("version") != package.version) {
      drift.push_back(fmt::format("the package {} is at {}, not {}", name,
                                  found["version"].get<std::string>(), package.version));
      continue;
    }
    for (const auto& [path, digest] : package.sources) {
      const std::optional<std::string> bytes = try_read_file(found["files"].value(path, ""));
      if (!bytes || lock::digest_of(*bytes) != digest) {
        drift.push_back(fmt::format("{} of the package {} {}", path, name,
                                    bytes ? "has changed" : "is missing"));
      }
    }
  }
  return drift;
}

}  // namespace precast::build

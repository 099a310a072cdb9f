#include "build/packages.hpp"

#include <fmt/format.h>

#include "worker/pool.hpp"

namespace precast::build {

std::map<std::string, PackageFile> identify_package_files(const Strings& paths) {
  if (paths.empty()) return {};
  return worker::ask_interpreter(worker::make_request(messages::packages::Identify{paths}))
      .result<messages::packages::Identified>()
      .files;
}

Strings find_package_drift(const lock::Lock& lock) {
  if (lock.packages.empty()) return {};
  messages::packages::Locate request;
  for (const auto& [name, package] : lock.packages) {
    request.packages[name] =
        map_to_strings(package.sources, [](const auto& source) { return source.first; });
  }
  auto located =
      worker::ask_interpreter(worker::make_request(request)).result<messages::packages::Located>();

  Strings drift;
  for (const auto& [name, package] : lock.packages) {
    messages::packages::Package& found = located.packages[name];
    if (found.files.empty()) {
      drift.push_back(fmt::format("the package {} is not installed", name));
      continue;
    }
    if (found.version != package.version) {
      drift.push_back(
          fmt::format("the package {} is at {}, not {}", name, found.version, package.version));
      continue;
    }
    for (const auto& [path, digest] : package.sources) {
      const std::optional<std::string> bytes = try_read_file(found.files[path]);
      if (!bytes || lock::digest_of(*bytes) != digest) {
        drift.push_back(fmt::format("{} of the package {} {}", path, name,
                                    bytes ? "has changed" : "is missing"));
      }
    }
  }
  return drift;
}

}  // namespace precast::build

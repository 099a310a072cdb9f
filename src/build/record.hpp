// What the last successful build into a folder read and wrote. While all of it is as it was, the
// next build has nothing to do, and finds that out from one file and a `stat` of each path.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/strings.hpp"
#include "cache/fingerprints.hpp"

namespace precast::build {

struct Record {
  std::string key;  // of all that is not a file: the manifest, options, programs and variables
  std::map<std::string, cache::Fingerprint> inputs{};
  std::map<std::string, cache::Fingerprint> outputs{};  // relative to the output folder
  Strings warnings{};
  size_t variant_count = 0;

  [[nodiscard]] bool is_current(const std::string& wanted_key, const fs::path& folder) const;
};

// Nothing if it is missing, damaged or of another format.
std::optional<Record> read_record(const fs::path& path);
void write_record(const fs::path& path, const Record& record);

// For Make and Ninja: `target` depends on the inputs that exist.
std::string depfile_text(const std::string& target, const Strings& inputs);

}  // namespace precast::build

// The files that the last successful build into a folder read and wrote. If none has changed, the
// next build has nothing to do. It finds that out from one file and a `stat` of each path.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/strings.hpp"
#include "cache/fingerprints.hpp"

namespace precast::build {

struct Record {
  std::string key;  // of all that is not a file: the manifest, options, programs and variables
  std::map<std::string, cache::Fingerprint> inputs{};   // by `Input::key`
  std::map<std::string, cache::Fingerprint> outputs{};  // relative to the output folder
  Strings warnings{};
  size_t variant_count = 0;
  std::string configuration{};  // as JSON: what really ran

  [[nodiscard]] bool is_current(const std::string& wanted_key, const fs::path& folder) const;
};

// A library's records in an output folder, of which there is one for each configuration.
class Records {
 public:
  Records(const fs::path& out, const std::string& library, const Json& configuration);

  // This configuration's. Nothing if it is missing, damaged or of another format.
  [[nodiscard]] std::optional<Record> read() const;
  // In one step, writes the files and removes those that earlier builds wrote and this one does
  // not. Only then is the record written.
  void install(const std::map<std::string, std::string>& files, Record& record) const;
  // This configuration's own.
  [[nodiscard]] fs::path work_folder() const { return fs::path(path_).replace_extension(); }

 private:
  [[nodiscard]] fs::path stage_folder() const { return path_.parent_path() / "stage"; }

  fs::path out_;
  std::string library_;
  fs::path path_;
};

// The paths whose times change when one of the inputs does. A file that may appear, and a link that
// may be replaced, are watched through their folder.
Strings paths_to_watch(const Strings& input_keys, const fs::path& project);

// For Make and Ninja.
std::string depfile_text(const std::string& target, const Strings& inputs);

}  // namespace precast::build

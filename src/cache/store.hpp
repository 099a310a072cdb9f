// Bytes on disk by key, shared by any number of processes.
//
// Each entry carries its own checksum, and a damaged one is a miss. The cache only saves time, so a
// folder that cannot be written costs a warning and never the build.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "base/json.hpp"

namespace precast::cache {

// PRECAST_CACHE_DIR, or `precast` in the user's cache folder.
fs::path default_folder();

// `kind` keeps unrelated keys apart, and the format's version is part of every key.
std::string make_key(std::string_view kind, const Json& ingredients);

class Store {
 public:
  explicit Store(fs::path folder) : folder_(std::move(folder)) {}

  [[nodiscard]] std::optional<std::string> get(const std::string& key) const;
  [[nodiscard]] std::optional<Json> get_json(const std::string& key) const;
  void put(const std::string& key, std::string_view bytes);
  // Stores a value under the hash of its text, which is returned.
  std::string put_content(const Json& value);

  // Why writing failed, or empty.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  [[nodiscard]] fs::path path_of(const std::string& key) const;

  fs::path folder_;
  std::string trouble_;
};

}  // namespace precast::cache

// What files hold, as this run first saw them.
//
// Content decides whether a result is still good, so touching a file changes nothing. Size, times
// and inode only spare the reading of a file that was hashed before.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "cache/store.hpp"

namespace precast::cache {

struct Fingerprint {
  std::string digest;     // empty if there is no such file
  std::string signature;  // from stat; empty if the file is too fresh for that to be trusted
};

class Fingerprints {
 public:
  explicit Fingerprints(Store& store);

  const Fingerprint& of(const std::string& path);
  // Whether the file still holds what an earlier run recorded.
  static bool is_unchanged(const std::string& path, const Fingerprint& recorded);
  // If so, there is no telling which of its versions a compiler read.
  [[nodiscard]] bool has_changed_during_run(const std::string& path) const;

  [[nodiscard]] const std::map<std::string, Fingerprint>& all() const { return seen_; }

 private:
  Store& store_;
  int64_t start_nanoseconds_;
  std::map<std::string, Fingerprint> seen_;
};

// Size, times and inode as text, or empty if it is not a regular file.
std::string stat_signature(const std::string& path);
// For a file that was just written. Only a large one, whose hashing would be felt, gets a
// signature.
Fingerprint fingerprint_of_output(const std::string& path, std::string_view bytes);

}  // namespace precast::cache

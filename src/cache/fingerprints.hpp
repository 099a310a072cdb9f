// The state of each input, as this run first saw it.
//
// Content decides whether a result is still good, so touching a file changes nothing. Size, times
// and inode only avoid reading a file that was hashed before.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "cache/input.hpp"
#include "cache/store.hpp"

namespace precast::cache {

struct Fingerprint {
  std::string digest;     // see `Input::state`
  std::string signature;  // from stat; empty if the file is too fresh for that to be trusted
};

class Fingerprints {
 public:
  explicit Fingerprints(Store& store);

  const Fingerprint& of(const std::string& path);
  const Fingerprint& of(const Input& input);
  // Whether the input with this key is as an earlier run recorded it.
  static bool is_unchanged(const std::string& key, const Fingerprint& recorded);
  // For an input that a job found. If it has changed, it is not known which version the job saw.
  [[nodiscard]] bool has_changed_during_run(const Input& input) const;

 private:
  Store& store_;
  int64_t start_nanoseconds_;
  std::map<std::string, Fingerprint> seen_;  // by key
};

// Size, times and inode as text, or empty if it is not a regular file.
std::string stat_signature(const std::string& path);
// For a file that was just written. Only a large one, which is slow to hash, gets a
// signature.
Fingerprint fingerprint_of_output(const std::string& path, std::string_view bytes);

}  // namespace precast::cache

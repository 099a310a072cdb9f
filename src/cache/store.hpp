// Bytes on disk by key, shared by any number of processes.
//
// Each entry carries its own checksum, and a damaged one is a miss. The cache only saves time, so a
// folder that cannot be written costs a warning and never the build.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/files.hpp"
#include "messages/codec.hpp"

namespace precast::cache {

// PRECAST_CACHE_DIR, or `precast` in the user's cache folder.
fs::path default_folder();

// `kind` keeps unrelated keys apart, and the format's version is part of every key.
std::string make_key(std::string_view kind, const Json& ingredients);

// An entry's path below the cache's folder or URL, and its bytes there.
std::string entry_name(const std::string& key);
std::string seal_entry(const std::string& key, std::string_view bytes);
std::optional<std::string> open_entry(const std::string& key, std::string entry);

// Most entries are far smaller than a block.
uint64_t bytes_on_disk(uint64_t size);

constexpr std::string_view drafts_name = "drafts";

class Store {
 public:
  explicit Store(fs::path folder) : folder_(std::move(folder)) {}

  [[nodiscard]] std::optional<std::string> get(const std::string& key) const;
  // An entry that is not such a message is a miss too.
  template <typename Message>
  [[nodiscard]] std::optional<Message> get_message(const std::string& key) const {
    const std::optional<std::string> text = get(key);
    return text ? messages::try_decode<Message>(parse_or_discard(*text)) : std::nullopt;
  }
  void put(const std::string& key, std::string_view bytes);
  // Stores a value under the hash of its text, which is returned.
  std::string put_content(const Json& value);

  // Why writing failed, or empty.
  [[nodiscard]] const std::string& write_error() const { return write_error_; }
  [[nodiscard]] const fs::path& folder() const { return folder_; }
  [[nodiscard]] uint64_t written_bytes() const { return written_bytes_; }

 private:
  fs::path folder_;
  std::string write_error_;
  uint64_t written_bytes_ = 0;
};

}  // namespace precast::cache

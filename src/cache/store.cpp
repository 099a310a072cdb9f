#include "cache/store.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"

namespace precast::cache {
namespace {

constexpr int format_version = 1;

// It covers the key too, so an entry under the wrong name is damaged.
std::string header_of(const std::string& key, std::string_view bytes) {
  return fmt::format("precast {} {}\n", format_version, sha256(key + sha256(bytes)));
}

// An entry's time is that of its last use, to within a minute.
void mark_as_used(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && time(nullptr) - status.st_mtime > 60)
    utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
}

}  // namespace

fs::path default_folder() {
  for (const auto& [variable, below] : {std::pair{"PRECAST_CACHE_DIR", ""},
                                        {"XDG_CACHE_HOME", "precast"},
                                        {"HOME", ".cache/precast"}}) {
    const std::string folder = environment_variable(variable);
    if (!folder.empty()) return fs::absolute(folder) / below;
  }
  return fs::absolute(".precast-cache");
}

std::string make_key(std::string_view kind, const Json& ingredients) {
  return sha256(fmt::format("precast {} {} {}", format_version, kind, to_text(ingredients)));
}

std::string entry_name(const std::string& key) {
  const bool is_hash =
      key.size() == 64 && key.find_first_not_of("0123456789abcdef") == std::string::npos;
  // A key that was read from a damaged entry must not name a path.
  return std::string(is_hash ? key : sha256(key)).insert(2, "/");
}

std::string seal_entry(const std::string& key, std::string_view bytes) {
  return header_of(key, bytes).append(bytes);
}

std::optional<std::string> open_entry(const std::string& key, std::string entry) {
  const size_t start = entry.find('\n') + 1;
  if (!entry.starts_with(header_of(key, std::string_view(entry).substr(start))))
    return std::nullopt;
  return std::move(entry.erase(0, start));
}

uint64_t bytes_on_disk(uint64_t size) {
  constexpr uint64_t block = 4096;
  return (size + block - 1) / block * block;
}

std::optional<std::string> Store::get(const std::string& key) const {
  const fs::path path = folder_ / entry_name(key);
  std::optional<std::string> bytes = open_entry(key, try_read_file(path).value_or(""));
  if (bytes) mark_as_used(path);
  return bytes;
}

void Store::put(const std::string& key, std::string_view bytes) {
  const fs::path path = folder_ / entry_name(key);
  const std::string entry = seal_entry(key, bytes);
  if (try_read_file(path) == entry) return mark_as_used(path);
  try {
    write_file(path, entry, folder_ / drafts_name);
    written_bytes_ += bytes_on_disk(entry.size());
  } catch (const Error& error) {
    write_error_ = error.what();
  }
}

std::string Store::put_content(const Json& value) {
  const std::string text = to_text(value);
  std::string key = sha256(text);
  put(key, text);
  return key;
}

}  // namespace precast::cache

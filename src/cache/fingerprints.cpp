#include "cache/fingerprints.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <chrono>
#include <optional>

#include "base/hash.hpp"

namespace precast::cache {
namespace {

constexpr int64_t nanoseconds_per_second = 1'000'000'000;
constexpr int64_t large_file_bytes = int64_t{1} << 20;

struct FileStatus {
  std::string signature;  // empty unless it is a regular file
  int64_t bytes = 0;
  int64_t changed_nanoseconds = 0;
};

int64_t nanoseconds_of(const timespec& time) {
  return time.tv_sec * nanoseconds_per_second + time.tv_nsec;
}

int64_t now_nanoseconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::nanoseconds>(now).count();
}

std::optional<FileStatus> status_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  if (!S_ISREG(status.st_mode)) return FileStatus{};
  const int64_t changed = nanoseconds_of(status.st_ctim);
  return FileStatus{
      fmt::format("{:x}-{:x}-{:x}-{:x}", status.st_size, status.st_mtime, changed, status.st_ino),
      status.st_size, changed};
}

}  // namespace

std::string stat_signature(const std::string& path) {
  const std::optional<FileStatus> status = status_of(path);
  return status ? status->signature : "";
}

Fingerprint fingerprint_of_output(const std::string& path, std::string_view bytes) {
  return {sha256(bytes), bytes.size() > large_file_bytes ? stat_signature(path) : ""};
}

Fingerprints::Fingerprints(Store& store) : store_(store), start_nanoseconds_(now_nanoseconds()) {}

const Fingerprint& Fingerprints::of(const std::string& path) {
  const auto [entry, is_new] = seen_.try_emplace(path);
  Fingerprint& fingerprint = entry->second;
  const std::optional<FileStatus> status = is_new ? status_of(path) : std::nullopt;
  if (!status) return fingerprint;
  if (status->signature.empty()) return fingerprint = {Input{Aspect::content, path}.state(), ""};

  // Within one tick of a file system's clock, a second edit could leave the signature as it was.
  if (now_nanoseconds() - status->changed_nanoseconds > 2 * nanoseconds_per_second) {
    fingerprint.signature = status->signature;
  }
  // Triton's library alone takes a third of a second to hash.
  const bool is_remembered = status->bytes > large_file_bytes && !fingerprint.signature.empty();
  const std::string key = is_remembered ? make_key("file", {path, fingerprint.signature}) : "";
  std::optional<std::string> digest = is_remembered ? store_.get(key) : std::nullopt;
  if (!digest) {
    digest = sha256_of_file(path);
    if (digest && is_remembered) store_.put(key, *digest);
  }
  fingerprint.digest = digest.value_or("");
  return fingerprint;
}

const Fingerprint& Fingerprints::of(const Input& input) {
  if (input.aspect == Aspect::content) return of(input.name);
  const auto [entry, is_new] = seen_.try_emplace(input.key());
  if (is_new) entry->second.digest = input.state();
  return entry->second;
}

bool Fingerprints::is_unchanged(const std::string& key, const Fingerprint& recorded) {
  if (!recorded.signature.empty() && stat_signature(key) == recorded.signature) return true;
  return Input::from_key(key).state() == recorded.digest;
}

bool Fingerprints::has_changed_during_run(const Input& input) const {
  if (input.aspect == Aspect::variable) return false;
  const char* path = input.name.c_str();
  struct stat status{};
  if (input.aspect == Aspect::link) {
    if (lstat(path, &status) != 0 || !S_ISLNK(status.st_mode)) return false;
  } else {
    if (stat(path, &status) != 0) return true;
    const bool is_timed = S_ISREG(status.st_mode) ? input.aspect != Aspect::presence
                                                  : input.aspect == Aspect::listing;
    if (!is_timed) return false;
  }
  // A time in the future is a skewed clock, not an edit.
  const int64_t changed = nanoseconds_of(status.st_ctim);
  return changed >= start_nanoseconds_ && changed <= now_nanoseconds() + nanoseconds_per_second;
}

}  // namespace precast::cache

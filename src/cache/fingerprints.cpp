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
  std::string signature;
  int64_t bytes;
  int64_t changed_nanoseconds;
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
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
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

bool Fingerprints::is_unchanged(const std::string& path, const Fingerprint& recorded) {
  const std::string signature = stat_signature(path);
  if (signature.empty()) return recorded.digest.empty();
  return signature == recorded.signature || sha256_of_file(path).value_or("") == recorded.digest;
}

bool Fingerprints::has_changed_during_run(const std::string& path) const {
  const std::optional<FileStatus> status = status_of(path);
  // A time in the future is a skewed clock, not an edit.
  return !status || (status->changed_nanoseconds >= start_nanoseconds_ &&
                     status->changed_nanoseconds <= now_nanoseconds() + nanoseconds_per_second);
}

}  // namespace precast::cache

// Nothing here leaves a half-written file where another process could see it.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.hpp"

namespace precast {

namespace fs = std::filesystem;

class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor = -1) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  [[nodiscard]] int get() const { return descriptor_; }
  [[nodiscard]] int release() { return std::exchange(descriptor_, -1); }

 private:
  int descriptor_;
};

// Both return false, with errno set, on failure.
bool read_to_end(int descriptor, const std::function<void(std::string_view)>& take);
bool write_all(int descriptor, std::string_view bytes);

std::optional<std::string> try_read_file(const fs::path& path);
std::string read_file(const fs::path& path);

Error file_error(std::string_view action, const fs::path& path, int number);
void create_folders(const fs::path& folder);

constexpr std::string_view draft_prefix = ".precast-";

// Creates the folders above `path`, and replaces it in one step. It is written beside its place, or
// in the folder `drafts`.
void write_file(const fs::path& path, std::string_view bytes, const fs::path& drafts = {});
// For a place that no other process looks at, from where it will move to `final_path`.
void write_new_file(const fs::path& path, std::string_view bytes, const fs::path& final_path);
// These two do not rewrite a file that has the same content, so it keeps its time.
void write_file_if_changed(const fs::path& path, std::string_view bytes);
// Replaces none until all are on the disk, so that a full disk leaves the old set whole.
void write_files(const fs::path& folder, const std::map<std::string, std::string>& files);

// Whether a path that was read from a file names something below the folder that it is joined to.
bool stays_inside(const fs::path& path);

// A path as a user would type it: relative if it is below the working folder.
std::string display_path(const fs::path& path);

// TMPDIR, or /tmp.
fs::path folder_for_temporaries();

// A private folder that goes away with this object.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

// Creates the folder, and locks it against other Precast processes until the result is destroyed.
FileDescriptor lock_folder(const fs::path& folder);

}  // namespace precast

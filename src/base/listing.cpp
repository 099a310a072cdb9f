#include "base/listing.hpp"

#include "base/hash.hpp"
#include "base/strings.hpp"

namespace precast {

bool is_left_by_tools(const fs::path& entry) {
  static const Strings names{".git", ".DS_Store", "__pycache__", "precast.lock"};
  static const Strings marks{".precast", "precast-drift.cmake", "CMakeFiles", "CACHEDIR.TAG",
                             "pyvenv.cfg"};
  const std::string name = entry.filename();
  if (contains(names, name) || name.starts_with(".precast")) return true;
  std::error_code ignored;
  return fs::is_directory(entry, ignored) &&
         std::any_of(marks.begin(), marks.end(),
                     [&](const std::string& mark) { return fs::exists(entry / mark, ignored); });
}

std::string listing_digest(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) return "";
  Strings lines;
  for (const fs::directory_entry& entry : entries) {
    if (is_left_by_tools(entry.path())) continue;
    lines.push_back(entry.path().filename().string() + (entry.is_directory(error) ? "/\n" : "\n"));
  }
  std::sort(lines.begin(), lines.end());
  return sha256(join(lines, ""));
}

}  // namespace precast

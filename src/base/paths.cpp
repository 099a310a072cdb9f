#include "base/paths.hpp"

#include "base/strings.hpp"

namespace precast {

std::string without_dots(std::string_view path) {
  Strings parts = split(path, '/');
  std::erase_if(parts, [](const std::string& part) { return part.empty() || part == "."; });
  if (path.starts_with('/')) return "/" + join(parts, "/");
  return parts.empty() ? "." : join(parts, "/");
}

std::string path_from(std::string folder, std::string_view path) {
  if (path.starts_with('/')) return std::string(path);
  for (; starts_in(path, ".."); path.remove_prefix(std::min<size_t>(path.size(), 3)))
    folder.erase(std::max<size_t>(folder.rfind('/'), 1));
  if (path.empty() || path == ".") return folder;
  return folder.append(folder.ends_with('/') ? "" : "/").append(path);
}

bool starts_in(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/');
}

}  // namespace precast

// Paths as a program wrote them. After a symbolic link, `..` leads to the parent of the link's
// target, so `lexically_normal` could name another file.
#pragma once

#include <string>
#include <string_view>

namespace precast {

// Drops `.` and repeated slashes, and keeps `..`.
std::string without_dots(std::string_view path);

// `folder` has no link in it, so only a `..` at the start of `path` is resolved.
std::string path_from(std::string folder, std::string_view path);

// Whether the text of `path` is `folder`, or starts with it and a slash.
bool starts_in(std::string_view path, std::string_view folder);

}  // namespace precast

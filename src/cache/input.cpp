#include "cache/input.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/hash.hpp"
#include "base/listing.hpp"

namespace precast::cache {

std::string Input::key() const {
  if (aspect == Aspect::content) return name;
  return fmt::format("{}:{}", aspect_names.at(static_cast<size_t>(aspect)), name);
}

Input Input::from_key(const std::string& key) {
  const size_t colon = key.starts_with('/') ? std::string::npos : key.find(':');
  for (size_t i = 0; colon != std::string::npos && i < aspect_names.size(); ++i) {
    if (key.compare(0, colon, aspect_names.at(i)) == 0)
      return {static_cast<Aspect>(i), key.substr(colon + 1)};
  }
  return {Aspect::content, key};
}

std::string Input::state() const {
  if (aspect == Aspect::listing) return listing_digest(name);
  if (aspect == Aspect::variable) {
    const char* value = std::getenv(name.c_str());
    return value != nullptr ? sha256(value) : "";
  }
  if (aspect == Aspect::link) {
    std::error_code error;
    const fs::path target = fs::read_symlink(name, error);
    return error ? "" : sha256(target.native());
  }
  struct stat status{};
  if (stat(name.c_str(), &status) != 0) return "";
  if (!S_ISREG(status.st_mode))
    return std::string(S_ISDIR(status.st_mode) ? folder_state : special_state);
  if (aspect == Aspect::content) return sha256_of_file(name).value_or("");
  if (aspect == Aspect::presence) return "file";
  return fmt::format("{}{}", status.st_size, (status.st_mode & S_IXUSR) != 0 ? " executable" : "");
}

}  // namespace precast::cache

// An input is one fact that a job depends on: an aspect of a path, or the value of a variable.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace precast::cache {

enum class Aspect {
  content,   // a file's bytes, or that nothing is there
  status,    // what stat says, less times and owners: a folder, or a file's size and execute bit
  presence,  // only whether it is a file or a folder
  listing,   // the names in a folder
  link,      // a symbolic link's target, or that it is no link
  variable,  // of the tool's environment
};

// In the order above.
constexpr std::array<std::string_view, 6> aspect_names{"read",    "status", "presence",
                                                       "listing", "link",   "variable"};

// The field for an aspect, in a message that has one for each.
template <typename Message>
auto& field_for(Aspect aspect, Message& message) {
  const std::array fields{&message.read,    &message.status, &message.presence,
                          &message.listing, &message.link,   &message.variable};
  return *fields.at(static_cast<size_t>(aspect));
}

// The state of a path that has no bytes to hash.
constexpr std::string_view folder_state = "folder";
constexpr std::string_view special_state = "special";

struct Input {
  Aspect aspect;
  std::string name;  // an absolute path, or a variable's name

  // For `content` this is the path itself, and otherwise `ASPECT:NAME`.
  [[nodiscard]] std::string key() const;
  static Input from_key(const std::string& key);

  // Its state now, as text to compare. Empty if there is no such path, link or variable.
  [[nodiscard]] std::string state() const;

  auto operator<=>(const Input&) const = default;
};

}  // namespace precast::cache

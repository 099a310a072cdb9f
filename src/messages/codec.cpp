#include "messages/codec.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace precast::messages::detail {
namespace {

std::string text_of(const Path& path) {
  if (path.outer == nullptr) return "";
  return text_of(*path.outer) +
         (path.key.empty() ? fmt::format("[{}]", path.index) : fmt::format(".{}", path.key));
}

}  // namespace

void reject(const Path& path, std::string_view problem) {
  throw failure(fmt::format("a message is not understood: {} {}",
                            path.outer != nullptr ? text_of(path) : "it", problem),
                "the tool and its share/precast folder may be of different releases");
}

void expect(bool holds, const Path& path, std::string_view kind) {
  if (!holds) reject(path, fmt::format("should be {}", kind));
}

const Json* find_member(const Json& object, const Path& member, bool is_required) {
  if (const auto found = object.find(member.key); found != object.end()) return &*found;
  if (is_required) reject(member, "is missing");
  return nullptr;
}

void reject_unknown_member(const Json& object, const Path& path,
                           const std::vector<std::string_view>& known) {
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (std::find(known.begin(), known.end(), key) == known.end())
      reject({&path, key}, "is unknown");
  }
  throw std::logic_error("a message has two fields of one name");
}

}  // namespace precast::messages::detail

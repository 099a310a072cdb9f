#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace precast {

// Keys are sorted, so equal values have equal text, and can be hashed.
using Json = nlohmann::json;

// Bytes that are not UTF-8, as in some paths and compiler output, become U+FFFD.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace precast

#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace precast {

// Keys are sorted, so equal values have equal text, and can be hashed.
using Json = nlohmann::json;

// Bytes that are not UTF-8, as in some paths and compiler output, become U+FFFD.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

constexpr size_t deepest_json_nesting = 512;

// Copying, comparing and printing a value all recurse, so check this before parsing input.
bool is_nested_too_deeply(std::string_view bytes,
                          Json::input_format_t format = Json::input_format_t::json);

// For text from another process or machine. What cannot be used comes back `is_discarded()`.
Json parse_or_discard(std::string_view text);

}  // namespace precast

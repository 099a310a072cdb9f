#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace precast {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
Strings split(std::string_view text, char separator);
std::string join(const Strings& parts, std::string_view separator);
Strings concatenate(std::initializer_list<Strings> parts);
// Without a byte order mark, and with LF for CRLF.
std::string as_plain_text(std::string text);
std::string replace_all(std::string text, std::string_view from, std::string_view to);
// "1 kernel", "2 kernels".
std::string count_of(size_t count, std::string_view noun);

bool is_identifier_character(char character);
bool is_identifier(std::string_view text);

// A hint for a name that is not among `known`: the nearest one, or else all of them.
std::string suggest(std::string_view name, const Strings& known);

// Splits as a shell would at spaces, quotes and backslashes, and expands nothing.
Strings split_words(std::string_view command);

// The variable's value, or "" if it is unset.
std::string environment_variable(const char* name);

template <typename Range, typename Item>
bool contains(const Range& range, const Item& item) {
  return std::find(std::begin(range), std::end(range), item) != std::end(range);
}

template <typename Range, typename Function>
Strings map_to_strings(const Range& range, const Function& function) {
  Strings strings;
  for (const auto& item : range) strings.emplace_back(function(item));
  return strings;
}

}  // namespace precast

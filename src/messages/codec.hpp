// Turns messages into JSON and back, and checks them on the way in. The messages themselves are
// generated from python/precast/messages, which also has the rules.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "base/json.hpp"

namespace precast::messages {

template <typename Enum>
std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<size_t>(value));
}

namespace detail {

template <typename T, template <typename...> typename Template>
inline constexpr bool is_a = false;
template <template <typename...> typename Template, typename... Parts>
inline constexpr bool is_a<Template<Parts...>, Template> = true;

template <typename T>
concept Union = requires { typename T::Variant; };
template <typename T>
concept Scalar = std::is_arithmetic_v<T> || std::is_same_v<T, std::string>;

// The reader's position in a message, for errors. Each Path points to the one that contains it.
struct Path {
  const Path* outer = nullptr;
  std::string_view key{};
  size_t index = 0;  // used if there is no key
};

[[noreturn]] void reject(const Path& path, std::string_view problem);
void expect(bool holds, const Path& path, std::string_view kind);
// Returns null if an optional member is missing.
const Json* find_member(const Json& object, const Path& member, bool is_required);
[[noreturn]] void reject_unknown_member(const Json& object, const Path& path,
                                        const std::vector<std::string_view>& known);

template <typename T>
void read(const Json& json, T& value, const Path& path);

// Returns whether the JSON is a scalar of this type, or selects this alternative of a union.
template <typename T>
bool fits(const Json& json) {
  if constexpr (std::is_same_v<T, std::monostate>) {
    return json.is_null();
  } else if constexpr (std::is_same_v<T, bool>) {
    return json.is_boolean();
  } else if constexpr (std::is_integral_v<T>) {
    if (json.is_number_unsigned()) return std::in_range<T>(json.get<uint64_t>());
    return json.is_number_integer() && std::in_range<T>(json.get<int64_t>());
  } else if constexpr (std::is_floating_point_v<T>) {
    return json.is_number();
  } else if constexpr (std::is_same_v<T, std::string> || std::is_enum_v<T>) {
    return json.is_string();
  } else if constexpr (is_a<T, std::vector>) {
    return json.is_array();
  } else {
    const char* first = nullptr;
    T::for_each_field([&](const char* key, auto, bool) { first = first != nullptr ? first : key; });
    return json.contains(first);
  }
}

template <typename... Alternatives>
void read_union(const Json& json, std::variant<Alternatives...>& value, const Path& path) {
  const bool is_read =
      ((fits<Alternatives>(json) &&
        (read(json, value.template emplace<Alternatives>(Alternatives{}), path), true)) ||
       ...);
  if (!is_read) reject(path, "has none of the forms that it may have");
}

template <typename T>
void read_message(const Json& json, T& value, const Path& path) {
  expect(json.is_object(), path, "an object");
  size_t found = 0;
  T::for_each_field([&](const char* key, auto member, bool is_required) {
    const Path inner{&path, key};
    if (const Json* part = find_member(json, inner, is_required)) {
      read(*part, value.*member, inner);
      ++found;
    }
  });
  if (found == json.size()) return;
  std::vector<std::string_view> known;
  T::for_each_field([&](const char* key, auto, bool) { known.emplace_back(key); });
  reject_unknown_member(json, path, known);
}

template <typename T>
void read_enum(const Json& json, T& value, const Path& path) {
  expect(json.is_string(), path, "a string");
  const auto names = names_of(T{});
  const auto name = std::find(names.begin(), names.end(), json.get_ref<const std::string&>());
  if (name == names.end()) reject(path, "cannot be " + to_text(json));
  value = static_cast<T>(name - names.begin());
}

template <typename T>
void read(const Json& json, T& value, const Path& path) {
  if constexpr (std::is_same_v<T, Json>) {
    value = json;
  } else if constexpr (Scalar<T>) {
    expect(fits<T>(json), path, "of another type or range");
    json.get_to(value);
  } else if constexpr (std::is_enum_v<T>) {
    read_enum(json, value, path);
  } else if constexpr (is_a<T, std::optional>) {
    if (!json.is_null()) read(json, value.emplace(typename T::value_type{}), path);
  } else if constexpr (is_a<T, std::vector>) {
    expect(json.is_array(), path, "a list");
    value.reserve(json.size());
    for (const Json& item : json) {
      typename T::value_type made{};
      read(item, made, {&path, {}, value.size()});
      value.push_back(std::move(made));
    }
  } else if constexpr (is_a<T, std::map>) {
    expect(json.is_object(), path, "an object");
    for (const auto& [key, item] : json.get_ref<const Json::object_t&>())
      read(item, value[key], {&path, key});
  } else if constexpr (Union<T>) {
    read_union(json, value, path);
  } else if constexpr (!std::is_same_v<T, std::monostate>) {
    read_message(json, value, path);
  }
}

}  // namespace detail

template <typename T>
Json encode(const T& value) {
  if constexpr (std::is_same_v<T, Json> || detail::Scalar<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, std::monostate>) {
    return nullptr;
  } else if constexpr (std::is_enum_v<T>) {
    return name_of(value);
  } else if constexpr (detail::is_a<T, std::optional>) {
    return value ? encode(*value) : Json();
  } else if constexpr (detail::is_a<T, std::vector>) {
    Json items = Json::array();
    for (const typename T::value_type& item : value) items.push_back(encode(item));
    return items;
  } else if constexpr (detail::is_a<T, std::map>) {
    Json members = Json::object();
    for (const auto& [key, item] : value) members[key] = encode(item);
    return members;
  } else if constexpr (detail::Union<T>) {
    return std::visit([](const auto& alternative) { return encode(alternative); },
                      static_cast<const typename T::Variant&>(value));
  } else {
    static const T defaults{};
    Json members = Json::object();
    T::for_each_field([&](const char* key, auto member, bool is_required) {
      if (is_required || !(value.*member == defaults.*member)) members[key] = encode(value.*member);
    });
    return members;
  }
}

// Throws an Error that names the field which is wrong.
template <typename T>
T decode(const Json& json) {
  T value{};
  detail::read(json, value, {});
  return value;
}

template <typename T>
std::optional<T> try_decode(const Json& json) try {
  return decode<T>(json);
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace precast::messages

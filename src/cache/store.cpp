#include "cache/store.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/hash.hpp"
#include "base/strings.hpp"

namespace precast::cache {
namespace {

constexpr int format_version = 1;

// It covers the key too, so an entry under the wrong name is damaged.
std::string header_of(const std::string& key, std::string_view bytes) {
  return fmt::format("precast {} {}\n", format_version, sha256(key + sha256(bytes)));
}

}  // namespace

fs::path default_folder() {
  for (const auto& [variable, below] : {std::pair{"PRECAST_CACHE_DIR", ""},
                                        {"XDG_CACHE_HOME", "precast"},
                                        {"HOME", ".cache/precast"}}) {
    const std::string folder = environment_variable(variable);
    if (!folder.empty()) return fs::absolute(folder) / below;
  }
  return fs::absolute(".precast-cache");
}

std::string make_key(std::string_view kind, const Json& ingredients) {
  return sha256(fmt::format("precast {} {} {}", format_version, kind, to_text(ingredients)));
}

fs::path Store::path_of(const std::string& key) const {
  const bool is_hash =
      key.size() == 64 && key.find_first_not_of("0123456789abcdef") == std::string::npos;
  // A key that was read from a damaged entry must not name a path.
  const std::string name = is_hash ? key : sha256(key);
  return folder_ / name.substr(0, 2) / name.substr(2);
}

std::optional<std::string> Store::get(const std::string& key) const {
  const std::optional<std::string> entry = try_read_file(path_of(key));
  if (!entry) return std::nullopt;
  std::string bytes = entry->substr(entry->find('\n') + 1);
  if (!entry->starts_with(header_of(key, bytes))) return std::nullopt;
  return bytes;
}

std::optional<Json> Store::get_json(const std::string& key) const {
  Json value = Json::parse(get(key).value_or(""), nullptr, false);
  if (value.is_discarded()) return std::nullopt;
  return std::optional<Json>(std::in_place, std::move(value));
}

void Store::put(const std::string& key, std::string_view bytes) {
  try {
    write_file_if_changed(path_of(key), header_of(key, bytes).append(bytes));
  } catch (const Error& error) {
    trouble_ = error.what();
  }
}

std::string Store::put_content(const Json& value) {
  const std::string text = to_text(value);
  std::string key = sha256(text);
  put(key, text);
  return key;
}

}  // namespace precast::cache

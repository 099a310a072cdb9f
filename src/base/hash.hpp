#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace precast {

// SHA-256, as 64 hexadecimal digits.
std::string sha256(std::string_view bytes);
// Nothing if the file cannot be read.
std::optional<std::string> sha256_of_file(const std::filesystem::path& path);

std::string encode_base64(std::string_view bytes);
std::string decode_base64(std::string_view text);

}  // namespace precast

#include "base/hash.hpp"

// The EVP interface would read OpenSSL's configuration at each start, which a build with nothing to
// do cannot afford.
#define OPENSSL_SUPPRESS_DEPRECATED

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <unistd.h>

#include <array>
#include <stdexcept>

#include "base/files.hpp"

namespace precast {
namespace {

class Sha256 {
 public:
  Sha256() { SHA256_Init(&state_); }
  void add(const void* bytes, size_t size) { SHA256_Update(&state_, bytes, size); }
  std::string finish() {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHA256_Final(digest.data(), &state_);
    return fmt::format("{:02x}", fmt::join(digest, ""));
  }

 private:
  SHA256_CTX state_{};
};

}  // namespace

std::string sha256(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes.data(), bytes.size());
  return hash.finish();
}

std::optional<std::string> sha256_of_file(const std::filesystem::path& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  Sha256 hash;
  const bool is_whole = read_to_end(
      file.get(), [&](std::string_view chunk) { hash.add(chunk.data(), chunk.size()); });
  return is_whole ? std::optional(hash.finish()) : std::nullopt;
}

std::string encode_base64(std::string_view bytes) {
  const std::vector<unsigned char> input(bytes.begin(), bytes.end());
  std::vector<unsigned char> text((input.size() + 2) / 3 * 4 + 1);
  return {text.begin(), text.begin() + EVP_EncodeBlock(text.data(), input.data(),
                                                       static_cast<int>(input.size()))};
}

std::string decode_base64(std::string_view text) {
  std::string bytes(text.size() / 4 * 3, '\0');
  if (text.size() % 4 != 0 || EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                              reinterpret_cast<const unsigned char*>(text.data()),
                                              static_cast<int>(text.size())) < 0) {
    throw std::invalid_argument("malformed base64");
  }
  bytes.resize(bytes.size() - (text.ends_with("==") ? 2 : size_t{text.ends_with('=')}));
  return bytes;
}

}  // namespace precast

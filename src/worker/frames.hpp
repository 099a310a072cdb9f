// A frame is one message on a socket: its length, as four little-endian bytes, and then its JSON.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/json.hpp"

namespace precast::worker {

constexpr size_t largest_frame_bytes = size_t{256} << 20U;

// Throws Error if it would be oversized.
std::string encode_frame(const Json& message);

class FrameReader {
 public:
  void feed(std::string_view bytes) { buffer_ += bytes; }
  [[nodiscard]] bool is_empty() const { return buffer_.empty(); }
  // Nothing until a frame is whole. Throws Error if it is oversized or is not JSON.
  std::optional<Json> next();

 private:
  std::string buffer_;
};

}  // namespace precast::worker

// Just enough of 64-bit little-endian ELF for GPU code. Every read is bounds-checked.
#pragma once

#include <elf.h>

#include <cstring>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace precast::binary {

struct MalformedImage : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Both throw MalformedImage.
std::string_view bytes_at(std::string_view bytes, uint64_t offset, uint64_t size);

template <typename Value>
Value read_at(std::string_view bytes, uint64_t offset) {
  Value value{};
  const std::string_view part = bytes_at(bytes, offset, sizeof value);
  std::memcpy(&value, part.data(), part.size());
  return value;
}

struct Section {
  std::string_view name;
  Elf64_Shdr header;
  std::string_view bytes;
};

// Refers to the image, which must outlive it.
class Elf {
 public:
  explicit Elf(std::string_view image);

  [[nodiscard]] const Elf64_Ehdr& header() const { return header_; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] const Section* find(std::string_view name) const;
  [[nodiscard]] std::string_view symbol_name(uint32_t index) const;
  [[nodiscard]] std::string_view string_at(size_t section, uint32_t offset) const;

 private:
  Elf64_Ehdr header_;
  std::vector<Section> sections_;
};

}  // namespace precast::binary

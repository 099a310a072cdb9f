// Reads a shared library that another tool built, without loading it.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "binary/elf.hpp"

namespace precast::binary {

// Refers to the image, which must outlive it. Every method may throw MalformedImage.
class SharedLibrary {
 public:
  explicit SharedLibrary(std::string_view image);

  // The architectures of its GPU code, named like targets: sm_90a, compute_80, gfx942.
  [[nodiscard]] std::set<std::string> architectures() const;
  [[nodiscard]] bool exports(std::string_view name) const { return find(name).has_value(); }
  // The value of an exported `int`, or of a function that only returns one.
  [[nodiscard]] std::optional<int32_t> constant(std::string_view name) const;

 private:
  [[nodiscard]] std::optional<Elf64_Sym> find(std::string_view name) const;

  Elf elf_;
};

}  // namespace precast::binary

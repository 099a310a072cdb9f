// Compiles a library's generated source with the host's C++ compiler.
#pragma once

#include <string>

#include "base/json.hpp"
#include "base/strings.hpp"
#include "emit/source.hpp"

namespace precast {

// From CXX, CXXFLAGS, LDFLAGS and AR, or else `c++` and `ar`.
class Toolchain {
 public:
  Toolchain();

  // The commands, and the programs that they would run. It is known without running any.
  [[nodiscard]] Json identity() const;
  // Throws Error if a program is missing.
  void check() const;
  [[nodiscard]] std::string compiler_version() const;

  // Returns lib/libNAME.a and lib/libNAME.so, whose bytes depend on no folder or time.
  [[nodiscard]] emit::FileSet compile(const Library& library, const emit::FileSet& sources) const;

 private:
  Strings compiler_;
  Strings archiver_;
  Strings compile_flags_;
  Strings link_flags_;
};

}  // namespace precast

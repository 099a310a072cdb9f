// `precast link`: stable names in front of the outputs of `precast compile`.
#pragma once

#include <vector>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/strings.hpp"

namespace precast::compat {

// Returns the source and the header that it wrote. Throws Error.
Strings link_specializations(const std::vector<fs::path>& headers, const fs::path& out);

struct Linked {
  std::string source;
  std::string header;
};

// The same, without files.
Linked link_headers(const std::vector<SourceFile>& headers);

}  // namespace precast::compat

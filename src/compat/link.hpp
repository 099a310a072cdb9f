// `precast link`: stable names in front of the outputs of `precast compile`.
#pragma once

#include <vector>

#include "base/files.hpp"
#include "base/strings.hpp"

namespace precast::compat {

// Returns the source and the header that it wrote. Throws Error.
Strings link_specializations(const std::vector<fs::path>& headers, const fs::path& out);

}  // namespace precast::compat

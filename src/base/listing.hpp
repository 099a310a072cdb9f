// What a folder holds, as an input. cmake/vendored/precast-drift.cmake computes the same digest.
#pragma once

#include "base/files.hpp"

namespace precast {

// Whether tools make this entry beside a project's sources: Precast's outputs, a build folder, a
// virtual environment or Git's data. If these counted, every build would change its own inputs.
bool is_left_by_tools(const fs::path& entry);

// SHA-256 of the other entries' sorted names, one to a line, with a slash after a folder's. Empty
// if there is no such folder.
std::string listing_digest(const fs::path& folder);

}  // namespace precast

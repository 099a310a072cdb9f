// The ways in which a project no longer is what its lock says. cmake/vendored/drift.cmake finds the
// same, in the same words.
#pragma once

#include "lock/lock.hpp"

namespace precast::lock {

// One line for each. It reads files, and runs nothing.
Strings find_drift(const Lock& lock, const fs::path& folder);

// Every file below `tree`, relative to it and sorted, but for what Cargo or a file browser left.
Strings files_below(const fs::path& tree);

}  // namespace precast::lock

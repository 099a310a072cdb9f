// Finds the differences between a project and its lock. cmake/vendored/precast-drift.cmake finds
// the same ones, and reports them in the same words.
#pragma once

#include "lock/lock.hpp"

namespace precast::lock {

// One line for each difference. It reads files, and runs nothing.
Strings find_drift(const Lock& lock, const fs::path& folder);

// Every file below `tree`, relative to it and sorted, except those of Cargo or a file browser.
Strings files_below(const fs::path& tree);

}  // namespace precast::lock

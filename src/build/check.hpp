// `precast check`: declarations and drift. It starts no compiler, and Python only for packages.
#pragma once

#include "base/files.hpp"
#include "build/outcomes.hpp"

namespace precast::build {

// `place` is a manifest or its folder.
void check_project(const fs::path& place, bool checks_packages, Outcomes& outcomes);

}  // namespace precast::build

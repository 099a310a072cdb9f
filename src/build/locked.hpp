// The sources of `precast build --locked`.
#pragma once

#include "build/project.hpp"
#include "lock/lock.hpp"
#include "toolchain/plan.hpp"

namespace precast::build {

// The vendored tree, narrowed to the project's targets, or to none if it is to have no kernels.
// Throws Error if one of them is not vendored.
LibrarySources locked_sources(const Project& project, const lock::Lock& lock, bool has_kernels);

// What the check for drift looks at, each by `cache::Input::key`.
Strings locked_inputs(const Project& project, const lock::Lock& lock);

}  // namespace precast::build

// Libraries that have build scripts of their own.
#pragma once

#include "build/project.hpp"
#include "toolchain/toolchain.hpp"

namespace precast::build {

// Checks its declaration and files, and runs nothing. Throws an Error that lists every problem.
void check_backend(const Project& project, const manifest::BackendSpec& backend);

// Throws an Error that lists the `.cu` files that no table declares.
void check_for_undeclared_sources(const Project& project);

// Runs the script, checks the library against the declaration, and then puts it in `out`/lib.
// It is not known what a script reads, so it is run every time. Throws Error.
void build_backend(const Project& project, const manifest::BackendSpec& backend,
                   const Toolchain& toolchain, const fs::path& out);

// Builds it in a temporary folder, and runs its test. Returns why, if that was skipped. Throws
// Error.
std::optional<std::string> test_backend(const Project& project,
                                        const manifest::BackendSpec& backend,
                                        const Toolchain& toolchain, std::string_view device);

}  // namespace precast::build

// Describes an entry point and a call to a worker, which makes the data and runs the reference.
#pragma once

#include "base/files.hpp"
#include "check/cases.hpp"
#include "messages/check.hpp"

namespace precast::check {

// Throws Error if the file of its `inputs` or its `reference` is missing.
messages::check::EntryPoint encode_entry(const manifest::EntryPoint& entry, const Program& program,
                                         const Target& target, const fs::path& project);

messages::check::Case encode_case(const Program& program, const expr::Values& values);

// The shared library that a build into the folder `out` has made.
messages::check::Library library_in(const fs::path& out, const std::string& name);

// The planned values, updated with the scalars that the manifest's `inputs` has chosen.
expr::Values values_as_run(expr::Values planned, const messages::Constants& scalars);

}  // namespace precast::check

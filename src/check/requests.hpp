// What a worker is told, so that it can make a call's data, its expected results and the call.
#pragma once

#include "base/files.hpp"
#include "check/cases.hpp"

namespace precast::check {

// All that the calls of one entry point share.
Json entry_json(const Subject& subject, const Target& target, const fs::path& project);

Json case_json(const Program& program, const expr::Values& values);

// The case's values, with those that the manifest's `inputs` chose in their place.
expr::Values values_as_run(expr::Values planned, const Json& result);

}  // namespace precast::check

#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

// Reads one `[function.NAME]` table. Throws Error.
FunctionSpec read_function(const Node& table);

}  // namespace precast::manifest

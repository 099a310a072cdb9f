#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

// Reads one `[backend.NAME]` table. Throws Error.
BackendSpec read_backend(const Node& table);

}  // namespace precast::manifest

#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

// Reads one `[kernel.NAME]` table. Throws Error.
KernelSpec read_kernel(const Node& table, const Languages& languages);

}  // namespace precast::manifest

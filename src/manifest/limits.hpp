// Limits on the size of a manifest, as docs/reference/limits.md lists them. Each is checked by
// counting, before any work that grows with the count.
#pragma once

#include "manifest/manifest.hpp"

namespace precast::manifest {

// Both throw Error. `check_nesting` runs before parsing, because toml++ recurses without limit on
// dotted keys.
void check_nesting(const std::shared_ptr<const SourceFile>& file);
void check_variant_count(const Manifest& manifest);

}  // namespace precast::manifest

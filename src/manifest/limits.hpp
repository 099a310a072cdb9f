// How much a manifest may ask for. docs/reference/limits.md lists these. Each is checked by
// counting, before any work in proportion to it.
#pragma once

#include "manifest/manifest.hpp"

namespace precast::manifest {

// Both throw Error. The first reads the text, since toml++ recurses without bound on dotted keys.
void check_nesting(const std::shared_ptr<const SourceFile>& file);
void check_variant_count(const Manifest& manifest);

}  // namespace precast::manifest

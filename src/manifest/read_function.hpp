#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

// Reads one `[function.NAME]` table. Throws Error.
// For `signature` and `weights`.
std::vector<ArgumentSpec> read_inputs(const Node& node);
// For `constants`, which may be null. A member of an argument has dots in its name.
Table<Constant> read_arguments(const Node* table);

FunctionSpec read_function(const Node& table);

}  // namespace precast::manifest

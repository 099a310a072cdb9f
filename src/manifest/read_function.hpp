#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

// For `signature` and `weights`.
std::vector<ArgumentSpec> read_inputs(const Node& node);
// For `constants`, which may be null. A member of an argument has dots in its name.
Table<Constant> read_arguments(const Node* table);

// Reads one `[function.NAME]` table. `source_key` is the key that names its source. Throws Error.
FunctionSpec read_function(const Node& table, const std::string& source_key = "python");

}  // namespace precast::manifest

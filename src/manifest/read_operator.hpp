// Reads an [operator.NAME] table.
#pragma once

#include "manifest/document.hpp"
#include "manifest/entry_points.hpp"

namespace precast::manifest {

// `entries` are the manifest's entry points, one of which the table may name. Throws Error.
OperatorSpec read_operator(const Node& table, const std::vector<EntryPoint>& entries);

}  // namespace precast::manifest

// Turns a manifest's Python functions into Programs.
//
//   explore: trace (workers) <-> find sizes for the paths not yet taken
//   -> specialise each path -> compile (workers) -> verify -> plan the workspace
#pragma once

#include "export/export.hpp"

namespace precast::exporter::function {

void add_functions(const Request& request, worker::JobRunner& runner, Result& result);

}  // namespace precast::exporter::function

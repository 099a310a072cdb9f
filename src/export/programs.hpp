// Turns a manifest's tables into Programs: kernels first, and then functions.
#pragma once

#include "export/export.hpp"

namespace precast::exporter {

Result build_programs(const Request& request, worker::JobRunner& runner);
// Returns the same Programs with their parameters, but compiles no variants.
Result declare_programs(const Request& request, worker::JobRunner& runner);

}  // namespace precast::exporter

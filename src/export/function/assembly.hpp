// Orders and names the variants of one FunctionCase, and reports the calls that they refuse.
#pragma once

#include "export/function/lowering.hpp"

namespace precast::exporter::function {

// Throws Error if the function refuses an example.
std::vector<Variant> assemble(const FunctionCase& function_case, std::vector<Lowering>& lowerings,
                              Diagnostics& warnings);

}  // namespace precast::exporter::function

// Puts the paths of one subject in order, under their names, and reports what they leave out.
#pragma once

#include "export/function/lowering.hpp"

namespace precast::exporter::function {

// Throws Error if the function refuses an example.
std::vector<Variant> assemble(const FunctionCase& function_case, std::vector<Lowering>& lowerings,
                              Diagnostics& warnings);

}  // namespace precast::exporter::function

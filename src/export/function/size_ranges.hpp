// For `fuse = true`: gives each part of a wide range of sizes the kernels that suit it.
#pragma once

#include "export/function/exploration.hpp"

namespace precast::exporter::function {

// Returns up to three paths that together serve the same calls. Each has its typical call.
std::vector<Path> split_by_size(const FunctionCase& function_case, const Path& path);

}  // namespace precast::exporter::function

// The tool finds its other parts from its own place, so an installation can be moved:
//
//   PREFIX/bin/precast    PREFIX/share/precast/{python,kernels,runtime,guides,cpu-driver,...}
#pragma once

#include <string_view>

#include "base/files.hpp"

namespace precast {

std::string_view tool_version();
fs::path tool_path();
fs::path resource_folder(std::string_view name);

}  // namespace precast

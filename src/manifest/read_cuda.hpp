// Reads the keys of a `cuda` kernel. Everything here throws Error.
#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

Reference read_cuda_reference(const Node& node);
// The table's keys override the inherited values in `spec`.
void read_cuda_keys(const Node& table, CudaSpec& spec);
// Returns whether this is a C++ name such as `bias` or `ops::bias`.
bool is_qualified_name(const std::string& name);

}  // namespace precast::manifest

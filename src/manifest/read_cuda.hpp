// The keys of a `cuda` kernel. Everything here throws Error.
#pragma once

#include "manifest/document.hpp"
#include "manifest/manifest.hpp"

namespace precast::manifest {

Reference read_cuda_reference(const Node& node);
// Lays them over what is inherited.
void read_cuda_keys(const Node& table, CudaSpec& spec);
// Such as `ops::bias`.
bool is_qualified_name(const std::string& name);

}  // namespace precast::manifest

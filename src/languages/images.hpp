// From a compile job's answer to a Kernel, and whether that fits its target.
#pragma once

#include "base/json.hpp"
#include "binary/kernel_facts.hpp"
#include "program/program.hpp"

namespace precast::frontend {

// From "binary", "ptx" and "generators". How it is launched is left to the caller. Throws Error.
Kernel load_kernel(const Json& answer, const std::string& function, const Target& target,
                   binary::KernelFacts& facts);

// The limit of its target that it exceeds, or nothing.
std::string excess_of(const Kernel& kernel, uint32_t static_shared_bytes,
                      uint32_t tensor_memory_columns = 0);

// Turns a grid of blocks into one of clusters, and returns what that takes to be exact.
Exprs count_in_clusters(Launch& launch);

}  // namespace precast::frontend

// From a compiler's output to a Kernel, and whether that fits its target.
#pragma once

#include "binary/kernel_facts.hpp"
#include "messages/common.hpp"
#include "program/program.hpp"

namespace precast::languages {

// A GPU function, with what its binary says about it.
struct LoadedKernel {
  std::shared_ptr<const Kernel> kernel;
  binary::KernelFacts facts;
};

// How it is launched is left to the caller. Throws Error.
Kernel load_kernel(const messages::Image& image, const std::string& function, const Target& target,
                   binary::KernelFacts& facts);

// The limit of its target that it exceeds, or nothing.
std::string excess_of(const Kernel& kernel, uint32_t static_shared_bytes,
                      uint32_t tensor_memory_columns = 0);

// Turns a grid of blocks into one of clusters, and returns what that takes to be exact.
Exprs count_in_clusters(Launch& launch);

}  // namespace precast::languages

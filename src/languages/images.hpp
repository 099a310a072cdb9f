// Makes a Kernel from a compiler's output, and checks it against its target's limits.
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

// The caller fills in how the kernel is launched. Throws Error.
Kernel load_kernel(const messages::Image& image, const std::string& function, const Target& target,
                   binary::KernelFacts& facts);

// Describes the limit of the target that the kernel exceeds. The text is empty if the kernel fits.
std::string find_exceeded_limit(const Kernel& kernel, uint32_t static_shared_bytes,
                                uint32_t tensor_memory_columns = 0);

// Converts the launch's grid from blocks to clusters. Returns the conditions under which the
// division is exact.
Exprs count_in_clusters(Launch& launch);

}  // namespace precast::languages

// Has the compiler instantiate a kernel, and say which symbol it is and what types it takes. It
// says so in the template arguments of an empty kernel, which is then left out of the binary.
#pragma once

#include "languages/cuda/declaration.hpp"
#include "messages/cuda.hpp"

namespace precast::languages::cuda {

// What follows the user's source. Throws Error.
std::string probe_source(const std::string& name, const Declaration& declaration,
                         const messages::Constants& constants);

// Fills in the function and its parameters. Throws Error.
messages::cuda::CompiledKernel read_probe(std::string_view cubin, const Declaration& declaration);

}  // namespace precast::languages::cuda

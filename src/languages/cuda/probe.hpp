// Makes the compiler instantiate a kernel and report its symbol and its parameter types. The
// compiler reports them in the template arguments of an empty marker kernel, which is left out of
// the final binary.
#pragma once

#include "languages/cuda/declaration.hpp"
#include "messages/cuda.hpp"

namespace precast::languages::cuda {

// Returns the code to append to the user's source. Throws Error.
std::string probe_source(const std::string& name, const Declaration& declaration,
                         const messages::Constants& constants);

// Fills in the function and its parameters. Throws Error.
messages::cuda::CompiledKernel read_probe(std::string_view cubin, const Declaration& declaration);

}  // namespace precast::languages::cuda

// Makes the compiler instantiate a kernel and report its symbol and its parameter types. The
// compiler reports them in the template arguments of an empty marker kernel, which is left out of
// the final binary.
#pragma once

#include "languages/cuda/struct_probe.hpp"

namespace precast::languages::cuda {

// Returns the code to append to the user's source. Throws Error.
std::string probe_source(const std::string& name, const Declaration& declaration,
                         const messages::Constants& constants, const StructShapes& structs);

// `code` is a value of the probe's `precast_code`, which describes a type.
messages::cuda::Parameter decode_parameter(const std::string& name, int code);

// Fills in the function and its parameters. Throws Error.
messages::cuda::CompiledKernel read_probe(std::string_view cubin, const Declaration& declaration);

}  // namespace precast::languages::cuda

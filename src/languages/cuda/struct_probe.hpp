// Makes the compiler report the layout of the structs that a kernel takes by value. The manifest
// names the fields, and the compiler says where each is, what its type is, and whether any is
// missing. Like the types of the parameters (see probe.hpp), this comes in a marker kernel's name.
#pragma once

#include "languages/cuda/declaration.hpp"
#include "messages/cuda.hpp"

namespace precast::languages::cuda {

using StructShapes = std::vector<messages::cuda::Shape>;

// Returns the code to append to the probe. `kernel` is the kernel's name in C++.
std::string struct_probe_source(const std::string& kernel, const Declaration& declaration,
                                const StructShapes& structs);

// Returns a layout for each of `structs` that is a parameter. Throws Error.
std::vector<messages::cuda::Layout> read_struct_probe(std::string_view cubin,
                                                      const Declaration& declaration,
                                                      const StructShapes& structs);

}  // namespace precast::languages::cuda

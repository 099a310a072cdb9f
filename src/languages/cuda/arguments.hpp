// Gives a kernel's parameters their values: numbers, pointers, and structs of those.
#pragma once

#include "languages/cuda/struct_probe.hpp"
#include "languages/language.hpp"

namespace precast::languages::cuda {

// Returns the tuples of the variant's `bind`, for the compiler to lay out.
StructShapes shapes_of_structs(const manifest::VariantSpec& spec);

// Adds the launch's arguments, and the alignment that its pointers must have. Throws Error.
void add_arguments(const messages::cuda::CompiledKernel& compiled, const DeclaredKernel& declared,
                   const Call& call, Lowered::Part& part);

}  // namespace precast::languages::cuda

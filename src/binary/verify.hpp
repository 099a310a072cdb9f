// Holds a launch against the binary that it will run, so that a compiler release that changes the
// calling convention stops the build instead of shifting arguments.
#pragma once

#include "binary/kernel_facts.hpp"
#include "program/program.hpp"

namespace precast::binary {

// Throws an Error that shows both sides. For PTX, `facts` are of the cubin assembled from it.
void verify_launch(const Launch& launch, const KernelFacts& facts);

}  // namespace precast::binary

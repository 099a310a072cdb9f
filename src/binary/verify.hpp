// Checks a launch against the binary that it will run. If a compiler release changes the calling
// convention, the build stops. Otherwise the kernel would read its arguments from the wrong
// offsets.
#pragma once

#include "binary/kernel_facts.hpp"
#include "program/program.hpp"

namespace precast::binary {

// Throws an Error that shows both values. For PTX, `facts` describe the cubin assembled from it.
void verify_launch(const Launch& launch, const KernelFacts& facts);

}  // namespace precast::binary

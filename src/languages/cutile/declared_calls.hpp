// Makes the call that a `[kernel]` table declares.
#pragma once

#include "languages/language.hpp"

namespace precast::languages::cutile {

// Throws Error.
KernelCall declared_call(const DeclaredKernel& kernel, const Call& call);

}  // namespace precast::languages::cutile

// Joins two loop nests into one, which passes values in registers.
#pragma once

#include "compiler/loops/nest.hpp"

namespace precast::compiler {

// Returns a nest that does the work of `earlier` and then of `later`, if it finds one.
//
// One nest takes the axes of the other. They are matched through a storage that both access, so a
// reshape or a transposition between them is no obstacle. The result is race-free, because each
// element that it writes is accessed only in the iteration that writes it.
std::optional<Nest> merge(const Nest& earlier, const Nest& later);

}  // namespace precast::compiler

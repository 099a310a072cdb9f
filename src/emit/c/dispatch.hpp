// The code that picks a variant and runs it.
#pragma once

#include "emit/c/kernel_table.hpp"

namespace precast::emit {

// Defines `PREFIX_on_TARGET(call, args)` for each of the program's targets.
std::string emit_dispatch(const Program& program, const std::string& prefix,
                          const KernelTable& kernels);

}  // namespace precast::emit

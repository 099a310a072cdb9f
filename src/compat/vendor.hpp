// Vendors the kernels that `add_triton_kernel` declares. CMake lists them in a TOML file.
#pragma once

#include "build/vendor.hpp"

namespace precast::compat {

// The kernels' paths are relative to `root`, where the tree and the lock go. Throws Error.
build::VendorReport vendor_declarations(const fs::path& root, const fs::path& declarations,
                                        const build::SessionOptions& options, Console& console);

}  // namespace precast::compat

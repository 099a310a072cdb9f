// All the source code of a library: the C library, and the bindings that the manifest asks for.
#pragma once

#include "emit/c/source.hpp"

namespace precast::emit {

FileSet emit_sources(const Library& library, const fs::path& runtime_folder);

}  // namespace precast::emit

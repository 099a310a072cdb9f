// A library as source code: one translation unit that is valid as C++20 and as C99.
#pragma once

#include <map>
#include <string>

#include "base/files.hpp"
#include "emit/c/kernel_table.hpp"

namespace precast::emit {

// Contents by relative path.
using FileSet = std::map<std::string, std::string>;

// include/NAME.h, and under src/NAME/ the source, the runtime and the kernels' images. The
// assembler must be run in that folder, or have it on its include path.
FileSet emit_c_library(const Library& library, const fs::path& runtime_folder);
std::string header_path(const std::string& library);
std::string source_path(const std::string& library);
// Whether a build puts this file of the sources into the output folder, beside the libraries.
bool is_installed(const std::string& path);

// The files under src/NAME/. The source does not yet include the library's header.
FileSet emit_parts(const Library& library, const fs::path& runtime_folder);
std::string source_name(const std::string& library);

// The whole library as one source file, which needs no other file.
std::string emit_standalone_source(const Library& library, const fs::path& runtime_folder);

}  // namespace precast::emit

// The parts of the bindings that are the same for every library. They are shipped in bindings/.
#pragma once

#include "program/program.hpp"

namespace precast::bindings {

// Replaces @lib@ with the library's name, @LIB@ with that in capitals, and @abi@ with its ABI
// version.
std::string support_file(const std::string& path, const Library& library);
// Joins the headers, and removes their includes of each other and of the runtime.
std::string pasted_headers(const Strings& paths);

// Starts each line with `marker`, such as "#" or "///".
std::string line_comment(std::string_view marker, const Strings& lines);

// The element types that C lacks, for which a binding declares types of its own.
std::vector<const DataType*> opaque_elements();

}  // namespace precast::bindings

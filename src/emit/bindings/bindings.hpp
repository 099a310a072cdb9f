// Writes the bindings that `[library] bindings` asks for, from the same Programs as the C
// interface.
#pragma once

#include "emit/c/source.hpp"

namespace precast::bindings {

// Returns the files by their paths in a vendored tree.
emit::FileSet emit_bindings(const Library& library);

emit::FileSet emit_cpp(const Library& library);
emit::FileSet emit_rust(const Library& library);
emit::FileSet emit_python(const Library& library);

// These two files are useless without the compiled library. They are kept beside the library's
// source under these names, and the toolchain puts them in the output folder.
inline constexpr std::string_view pkg_config_source = "pkg-config.pc";
inline constexpr std::string_view python_extension_source = "python/native.cpp";
// The library's name, changed if Python already uses that name.
std::string python_package_name(const std::string& library);

}  // namespace precast::bindings

// What `[library] bindings` asks for, written from the same Programs as the C interface.
#pragma once

#include "emit/c/source.hpp"

namespace precast::bindings {

// By their paths in a vendored tree.
emit::FileSet emit_bindings(const Library& library);

emit::FileSet emit_cpp(const Library& library);
emit::FileSet emit_rust(const Library& library);
emit::FileSet emit_python(const Library& library);

// These are of no use without compiled code. So they wait beside the library's source, under these
// names, and a toolchain delivers them.
inline constexpr std::string_view pkg_config_source = "pkg-config.pc";
inline constexpr std::string_view python_extension_source = "python/native.cpp";
// The library's name, unless Python has taken it.
std::string python_package_name(const std::string& library);

}  // namespace precast::bindings

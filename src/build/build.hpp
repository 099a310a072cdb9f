// `precast build`: from a manifest to the files in the output folder.
#pragma once

#include "build/session.hpp"

namespace precast::build {

struct BuildOptions {
  fs::path out{};  // empty for `build` beside the manifest
  bool is_sources_only = false;
  bool has_kernels = true;
  // For a build system: written anew by every run, with `depfile` saying what it depends on.
  fs::path stamp{};
  fs::path depfile{};
};

struct BuildReport {
  fs::path out;
  Strings files{};  // the header and the libraries, or the source
  size_t variants = 0;
  size_t compiled = 0;
  size_t cached = 0;
  bool was_current = false;
};

// Nothing in the output folder is touched until everything has compiled, and a file that would not
// change is not written. Throws Error.
BuildReport build_library(const Project& project, const BuildOptions& options,
                          const SessionOptions& session_options, Console& console);

}  // namespace precast::build

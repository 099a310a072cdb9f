// `precast compile`: Triton's flags become a manifest of one kernel, built as any other is.
#pragma once

#include "build/session.hpp"

namespace precast::compat {

struct CompileOptions {
  fs::path path;
  std::string kernel_name;
  std::string signature;
  std::string grid;
  Strings targets;  // empty for every NVIDIA target that the kernel compiles for
  int num_warps = 1;
  int num_stages = 3;
  std::string out_name;
  fs::path out_path;
  // For build systems, which must know the files' names beforehand.
  fs::path out_stem;
  fs::path depfile;
};

struct Specialized {
  Library library;
  std::string header;
  std::string wrappers;  // the functions under Triton's names
  std::string tag;       // "HASH_SUFFIX"
};

// Compiles the kernel, and passes it on while the project and the session still exist. Throws
// Error.
void specialize(
    const CompileOptions& options, exporter::Pairing pairing,
    const build::SessionOptions& session_options, Console& console,
    const std::function<void(const build::Project&, build::Session&, const Specialized&)>& take);

// Returns the source and the header that it wrote. Throws Error.
Strings compile_specialization(const CompileOptions& options,
                               const build::SessionOptions& session_options, Console& console);

}  // namespace precast::compat

// The commands that turn generated source into libraries, for each kind of compiler. Nothing here
// runs one, so a compiler that is not installed can be planned for.
#pragma once

#include "emit/c/source.hpp"

namespace precast {

// Which compiler it is. This is found by running it, since its name can mislead.
struct Compiler {
  enum class Family { gcc, clang, msvc, other };

  Family family = Family::other;
  bool is_for_windows = false;
  std::string version{};
};

struct Tools {
  Strings compiler{};  // with any launcher before it
  Strings archiver{};
  std::string linker{};  // as for -fuse-ld, or empty for the compiler's own; link.exe for MSVC
  Strings compile_flags{};
  Strings link_flags{};
  bool is_debug = false;
  bool has_coverage = false;
};

struct LibrarySources {
  std::string name;
  emit::FileSet files;
  Strings definitions{};  // of macros
};

std::string digest_of(const LibrarySources& sources);

// Every command runs in the folder of the source file.
struct Plan {
  emit::FileSet files{};  // to write first
  // By the file that each makes. They read no image, so an edited kernel seldom changes that file.
  std::map<std::string, Strings> host_code{};
  std::vector<Strings> commands{};
  std::vector<Strings> last_commands{};         // which need only the above, and so run at once
  Strings products{};                           // for lib/
  std::map<std::string, std::string> extras{};  // by their paths in the output folder
};

// `scratch` is the folder that is to be kept out of the binaries, if any is. With none, files stay
// for a debugger or gcov, and so there is no `host_code`.
Plan plan_library(const Tools& tools, const Compiler& compiler, const LibrarySources& sources,
                  const fs::path& scratch);

}  // namespace precast

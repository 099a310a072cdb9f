#include "emit/sources.hpp"

#include "emit/bindings/bindings.hpp"
#include "emit/bindings/checkers.hpp"

namespace precast::emit {

FileSet emit_sources(const Library& library, const fs::path& runtime_folder) {
  FileSet files = emit_c_library(library, runtime_folder);
  files[source_path(library.name)] += bindings::checker_definitions(library);
  files.merge(bindings::emit_bindings(library));
  return files;
}

}  // namespace precast::emit

#include "emit/bindings/bindings.hpp"

#include "emit/bindings/support.hpp"

namespace precast::bindings {
namespace {

// Its paths are relative to the file itself, so the folder can be moved.
emit::FileSet emit_pkg_config(const Library& library) {
  return {{fmt::format("src/{}/{}", library.name, pkg_config_source),
           line_comment("#", library.banner) + support_file("pkg-config.pc.in", library)}};
}

}  // namespace

emit::FileSet emit_bindings(const Library& library) {
  static const std::map<std::string, emit::FileSet (*)(const Library&)> emitters{
      {"cpp", emit_cpp},
      {"pkg-config", emit_pkg_config},
      {"python", emit_python},
      {"rust", emit_rust}};
  emit::FileSet files;
  for (const std::string& name : library.bindings) files.merge(emitters.at(name)(library));
  return files;
}

}  // namespace precast::bindings

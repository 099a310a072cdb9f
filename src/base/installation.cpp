#include "base/installation.hpp"

#include "base/error.hpp"

namespace precast {

std::string_view tool_version() { return PRECAST_VERSION; }

fs::path tool_path() { return fs::read_symlink("/proc/self/exe"); }

fs::path resource_folder(std::string_view name) {
  fs::path folder = tool_path().parent_path().parent_path() / "share/precast" / name;
  if (!fs::is_directory(folder)) {
    throw machine_lacks(
        "this installation of Precast lacks " + folder.string(),
        "install it again; to run it from elsewhere, link to it instead of copying");
  }
  return folder;
}

}  // namespace precast

#include <fmt/format.h>

#include "base/installation.hpp"
#include "cli/commands.hpp"
#include "cli/model_starter.hpp"
#include "cli/output.hpp"

namespace precast::cli {

void run_init(const Context& context, const fs::path& folder, const std::string& model) {
  const fs::path destination = (context.directory / folder).lexically_normal();
  std::map<std::string, std::string> files;
  if (model.empty()) {
    for (const char* name : {"precast.toml", "kernels.py", "cases.py", "main.c", "CMakeLists.txt"})
      files[name] = read_file(resource_folder("starter") / name);
  } else {
    files = model_starter(model, context.directory, fs::absolute(destination));
  }
  Strings clashes;
  for (const auto& [name, text] : files) {
    if (fs::exists(fs::symlink_status(destination / name)))
      clashes.push_back(display_path(destination / name));
  }
  if (!clashes.empty()) {
    throw wrong_input({}, fmt::format("this would overwrite {}", join(clashes, ", ")),
                      "name a new folder, as in `precast init my_ops`");
  }
  write_files(destination, files);

  const Strings names = map_to_strings(files, [](const auto& file) { return file.first; });
  if (context.wants_json) {
    print_json({{"ok", true}, {"folder", fs::absolute(destination).string()}, {"files", names}});
  } else {
    context.console->say(fmt::format("wrote {} in {}\nrun `precast build` there next",
                                     join(names, ", "), display_path(destination)));
  }
}

}  // namespace precast::cli

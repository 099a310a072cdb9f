#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "languages/python_source.hpp"
#include "worker/pool.hpp"

namespace precast::cli {

ExitStatus run_lint(const Context& context, const Strings& files, const std::string& target) {
  for (const std::string& file : files) {
    if (std::error_code ignored; fs::is_regular_file(file, ignored)) continue;
    throw wrong_input({}, "there is no file " + file, "name the Python files that define ModelNew");
  }
  const Json reports =
      worker::ask_interpreter(
          {{"job", "lint"}, {"is_for_ascend", check::is_ascend(target)}, {"files", files}})
          .at("files");
  size_t count = 0;
  for (const Json& report : reports) {
    for (Json finding : report.at("findings")) {
      ++count;
      if (context.wants_json) continue;
      finding["file"] = report.at("file");
      context.console->report({finding.at("message"),
                               finding.at("rule") != "unreadable"
                                   ? languages::location_in_python(finding, fs::current_path(), {})
                                   : Location{}});
    }
  }
  if (context.wants_json) {
    print_json(reports);
  } else {
    context.console->say(
        fmt::format("{} in {}", count_of(count, "finding"), count_of(files.size(), "file")));
  }
  return count == 0 ? ExitStatus::success : ExitStatus::failed;
}

}  // namespace precast::cli

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "frontend/python_source.hpp"
#include "worker/pool.hpp"

namespace precast::cli {

ExitStatus run_lint(const Context& context, const Strings& files) {
  for (const std::string& file : files) {
    if (std::error_code ignored; fs::is_regular_file(file, ignored)) continue;
    throw wrong_input({}, "there is no file " + file, "name the Python files that define ModelNew");
  }
  const Json findings = worker::ask_interpreter({{"job", "lint"}, {"files", files}}).at("findings");
  if (context.wants_json) {
    print_json({{"ok", findings.empty()}, {"findings", findings}});
  } else {
    for (const Json& finding : findings) {
      context.console->report({finding.at("message"),
                               finding.contains("line")
                                   ? frontend::location_in_python(finding, fs::current_path(), {})
                                   : Location{}});
    }
    context.console->say(fmt::format("{} in {}", count_of(findings.size(), "finding"),
                                     count_of(files.size(), "file")));
  }
  return findings.empty() ? ExitStatus::success : ExitStatus::failed;
}

}  // namespace precast::cli

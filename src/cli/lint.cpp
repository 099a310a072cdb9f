#include "messages/lint.hpp"

#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "languages/python_source.hpp"
#include "worker/pool.hpp"

namespace precast::cli {
namespace {

Json lint_json(const Strings& files, const messages::lint::Report& report) {
  Json all = Json::array();
  for (size_t i = 0; i < files.size(); ++i) {
    Json findings = Json::array();
    for (const messages::lint::Finding& finding : report.findings.at(i)) {
      Json json{{"rule", finding.rule}, {"message", finding.message}};
      if (const auto& place = finding.place)
        json.update({{"line", place->line}, {"column", place->column}});
      findings.push_back(std::move(json));
    }
    all.push_back({{"file", files[i]}, {"ok", findings.empty()}, {"findings", findings}});
  }
  return all;
}

}  // namespace

ExitStatus run_lint(const Context& context, const Strings& files, const std::string& target) {
  for (const std::string& file : files) {
    if (std::error_code ignored; fs::is_regular_file(file, ignored)) continue;
    throw wrong_input({}, "there is no file " + file, "name the Python files that define ModelNew");
  }
  const worker::Answer answer = worker::ask_interpreter(
      worker::make_request(messages::lint::Request{files, check::is_ascend(target)}));
  const auto& report = answer.result<messages::lint::Report>();
  size_t count = 0;
  for (const auto& findings : report.findings) {
    count += findings.size();
    if (context.wants_json) continue;
    for (const messages::lint::Finding& finding : findings) {
      context.console->report(
          {finding.message, languages::location_in_python(finding.place, fs::current_path(), {})});
    }
  }
  if (context.wants_json) {
    print_json(lint_json(files, report));
  } else {
    context.console->say(
        fmt::format("{} in {}", count_of(count, "finding"), count_of(files.size(), "file")));
  }
  return count == 0 ? ExitStatus::success : ExitStatus::failed;
}

}  // namespace precast::cli

#include "cli/output.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/files.hpp"

namespace precast::cli {

void print_line(const std::string& line) {
  if (!write_all(STDOUT_FILENO, line + "\n"))
    throw machine_lacks("cannot write to standard output");
}

void print_json(const Json& json) { print_line(to_text(json, 2)); }

void print_table(const std::vector<Strings>& rows, size_t indent) {
  std::vector<size_t> widths;
  for (const Strings& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Strings& row : rows) {
    std::string line(indent, ' ');
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

Json error_json(const Error& error) {
  Json problems = Json::array();
  for (const Diagnostic& diagnostic : error.diagnostics()) {
    Json problem{{"severity", diagnostic.is_warning ? "warning" : "error"},
                 {"message", diagnostic.message},
                 {"hint", diagnostic.hint},
                 {"details", trim(diagnostic.details)}};
    if (diagnostic.location.file) {
      problem.update(
          {{"file", diagnostic.location.file->name}, {"line", diagnostic.location.line()}});
    }
    problems.push_back(std::move(problem));
  }
  return {{"ok", false}, {"diagnostics", problems}};
}

ExitStatus conclude(const Context& context, std::string_view command,
                    const build::Outcomes& outcomes, Json data, bool shows_table) {
  const Diagnostics& problems = outcomes.diagnostics;
  for (const Diagnostic& diagnostic : problems.all()) context.console->report(diagnostic);
  if (!context.junit.empty()) write_file(context.junit, outcomes.junit(command));
  if (context.wants_json) {
    data.update(problems.has_failed() ? error_json({problems.status(), problems.all()})
                                      : Json{{"ok", true}});
    data["results"] = outcomes.json();
    if (!outcomes.remark.empty()) data["remark"] = outcomes.remark;
    print_json(data);
  } else if (shows_table) {
    std::vector<Strings> rows;
    for (const build::Outcome& outcome : outcomes.all()) {
      const char* verdict = outcome.problem.empty() ? "ok" : "FAILED";
      rows.push_back({outcome.is_skipped ? "skipped" : verdict, outcome.manifest, outcome.name,
                      outcome.summary()});
    }
    print_table(rows, 0);
    if (!outcomes.remark.empty()) print_line(outcomes.remark);
  }
  return problems.status();
}

}  // namespace precast::cli

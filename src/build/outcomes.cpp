#include "build/outcomes.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"

namespace precast::build {
namespace {

// A compiler's output may have colour codes and broken UTF-8, and XML takes neither.
std::string xml_text(const std::string& text) {
  std::string escaped;
  for (const char c : Json::parse(to_text(text)).get<std::string>()) {
    if (std::string_view("<>&\"").find(c) != std::string_view::npos) {
      escaped += fmt::format("&#{};", int{c});
    } else {
      escaped += static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t' ? '?' : c;
    }
  }
  return escaped;
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

}  // namespace

std::string Outcome::summary() const { return problem.empty() ? note : first_line(problem); }

std::string Outcomes::describe(const Error& error) {
  std::string text;
  for (const Diagnostic& diagnostic : error.diagnostics()) {
    if (diagnostic.is_warning) continue;
    if (text.empty()) text = diagnostic.message + "\n";
    text += render(diagnostic);
  }
  return text;
}

Json Outcomes::json() const {
  Json list = Json::array();
  for (const Outcome& outcome : all_) {
    list.push_back({{"manifest", outcome.manifest},
                    {"name", outcome.name},
                    {"ok", outcome.problem.empty()},
                    {"skipped", outcome.is_skipped},
                    {"message", outcome.summary()}});
  }
  return list;
}

std::string Outcomes::junit(std::string_view command) const {
  std::string cases;
  size_t failures = 0;
  size_t skips = 0;
  for (const Outcome& outcome : all_) {
    cases += fmt::format(R"(    <testcase classname="{}" name="{}">)", xml_text(outcome.manifest),
                         xml_text(outcome.name));
    if (!outcome.problem.empty()) {
      ++failures;
      cases += fmt::format(R"(<failure message="{}">{}</failure>)",
                           xml_text(first_line(outcome.problem)), xml_text(outcome.problem));
    }
    if (outcome.is_skipped) {
      ++skips;
      cases += fmt::format(R"(<skipped message="{}"/>)", xml_text(outcome.note));
    }
    cases += "</testcase>\n";
  }
  if (!remark.empty()) cases += fmt::format("    <system-out>{}</system-out>\n", xml_text(remark));
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="precast {}" tests="{}" failures="{}" skipped="{}">
{}  </testsuite>
</testsuites>
)",
                     command, all_.size(), failures, skips, cases);
}

}  // namespace precast::build

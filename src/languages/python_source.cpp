#include "languages/python_source.hpp"

#include <fmt/format.h>

#include <fstream>

namespace precast::frontend {
namespace {

// MLIR prints whole modules beside its errors.
std::string useful_output(const std::string& output) {
  constexpr size_t most_lines = 12;
  constexpr size_t longest_line = 400;
  Strings lines = split(output, '\n');
  Strings errors;
  for (std::string& line : lines) {
    line.resize(std::min(line.size(), longest_line));
    const bool is_error =
        line.find("error: ") != std::string::npos || line.starts_with("LLVM ERROR");
    if (is_error && errors.size() < most_lines) errors.push_back(line);
  }
  if (lines.size() > most_lines) lines.erase(lines.begin(), lines.end() - most_lines);
  return join(errors.empty() ? lines : errors, "\n");
}

}  // namespace

Json reference_json(const manifest::Reference& reference) {
  return {{reference.is_file() ? "file" : "module", reference.container.value},
          {"name", reference.name.value}};
}

Json target_json(const Target& target) {
  const bool is_amd = target.vendor == Target::Vendor::amd;
  return {{"name", target.name},
          {"backend", is_amd ? "hip" : "cuda"},
          {"architecture", target.architecture},
          {"is_ptx", target.is_ptx()},
          {"card", target.card},
          {"sm_count", target.sm_count},
          {"shared_bytes", target.is_ptx() ? least_shared_bytes(target, {}) : target.shared_bytes}};
}

void check_source_exists(const manifest::Reference& reference, const fs::path& project) {
  const fs::path path = project / reference.container.value;
  std::error_code ignored;
  if (!reference.is_file()) return;
  if (fs::is_regular_file(path, ignored)) {
    std::string start(2, ' ');
    std::ifstream(path, std::ios::binary).read(start.data(), 2);
    return check_not_utf16({display_path(path), start}, ExitStatus::wrong_input);
  }
  Strings neighbours;
  for (const fs::directory_entry& entry : fs::directory_iterator(path.parent_path(), ignored)) {
    if (entry.path().extension() != (reference.is_python ? ".py" : ".cu")) continue;
    neighbours.push_back(
        fs::path(reference.container.value).replace_filename(entry.path().filename()));
  }
  std::sort(neighbours.begin(), neighbours.end());
  throw wrong_input(reference.container.location,
                    fmt::format("there is no file {}", display_path(path)),
                    neighbours.empty() ? "paths are relative to the manifest's folder"
                                       : suggest(reference.container.value, neighbours));
}

Location location_in_python(const Json& place, const fs::path& project, const Location& fallback) {
  if (!place.contains("file")) return fallback;
  const fs::path path = project / place["file"].get<std::string>();
  std::optional<std::string> text = try_read_file(path);
  if (!text) return fallback;
  if (text->starts_with("\xEF\xBB\xBF")) text->erase(0, 3);
  return Location::at_line(
      std::make_shared<SourceFile>(SourceFile{display_path(path), std::move(*text)}),
      place.value("line", size_t{1}), place.value("column", size_t{0}));
}

Error error_from_worker(const Json& error, const FailureContext& context) {
  const std::string kind = error.at("kind");
  const manifest::Reference& source = *context.source;
  Diagnostic diagnostic{
      fmt::format("{} `{}`: {}", context.kind, context.name, error.value("message", "")),
      location_in_python(error, context.project, source.container.location),
      error.value("hint", ""), error.value("details", "")};
  if (kind == "unknown_name") {
    diagnostic.location =
        error.value("is_source", false) ? source.name.location : diagnostic.location;
    if (diagnostic.hint.empty()) {
      diagnostic.hint = suggest(error.at("name").get<std::string>(), error.at("known"));
    }
    return {ExitStatus::wrong_input, {diagnostic}};
  }
  if (kind == "missing_constant") {
    diagnostic.location = source.name.location;
    return {ExitStatus::wrong_input, {diagnostic}};
  }
  if (kind == "missing_package") {
    diagnostic.message = error.at("message");
    if (!error.value("is_source", false) && !error.contains("file")) diagnostic.location = {};
    return {ExitStatus::machine_lacks, {diagnostic}};
  }
  if (kind == "crash" || kind == "compiler") {
    diagnostic.details += "\n" + useful_output(error.value("output", ""));
  }
  if (const std::string folder = context.project;
      diagnostic.hint.empty() && Json::parse(to_text(folder)) != folder)
    diagnostic.hint =
        "the path of the project's folder is not UTF-8, which Triton needs; rename it";
  diagnostic.details +=
      fmt::format("\nwhile building {} for {}", source.text(), context.target->name);
  return {ExitStatus::failed, {diagnostic}};
}

}  // namespace precast::frontend

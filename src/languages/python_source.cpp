#include "languages/python_source.hpp"

#include <fmt/format.h>

#include <fstream>

namespace precast::languages {
namespace {

// Keeps only the error lines, or else the last lines, because MLIR prints whole modules with its
// errors.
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

messages::Reference encode_reference(const manifest::Reference& reference) {
  messages::Reference encoded{reference.name.value};
  (reference.is_file() ? encoded.file : encoded.module) = reference.container.value;
  return encoded;
}

messages::Target encode_target(const Target& target) {
  const bool is_amd = target.vendor == Target::Vendor::amd;
  return {.name = std::string(target.name),
          .backend = is_amd ? messages::Backend::hip : messages::Backend::cuda,
          .architecture = target.architecture,
          .is_ptx = target.is_ptx(),
          .card = std::string(target.card),
          .sm_count = target.sm_count,
          .shared_bytes = target.is_ptx() ? least_shared_bytes(target, {}) : target.shared_bytes};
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

Location location_in_python(const std::optional<messages::Place>& place, const fs::path& project,
                            const Location& fallback) {
  if (!place) return fallback;
  const fs::path path = project / place->file;
  std::optional<std::string> text = try_read_file(path);
  if (!text) return fallback;
  if (text->starts_with("\xEF\xBB\xBF")) text->erase(0, 3);
  return Location::at_line(
      std::make_shared<SourceFile>(SourceFile{display_path(path), std::move(*text)}), place->line,
      place->column);
}

Error error_from_worker(const messages::Problem& problem, const FailureContext& context) {
  using Kind = messages::ProblemKind;
  const manifest::Reference& source = *context.source;
  Diagnostic diagnostic{
      fmt::format("{} `{}`: {}", context.kind, context.name, problem.message),
      location_in_python(problem.place, context.project, source.container.location), problem.hint,
      problem.details};
  if (problem.kind == Kind::unknown_name) {
    if (problem.is_source) diagnostic.location = source.name.location;
    if (diagnostic.hint.empty()) diagnostic.hint = suggest(problem.name, problem.known);
    return {ExitStatus::wrong_input, {diagnostic}};
  }
  if (problem.kind == Kind::missing_constant) {
    diagnostic.location = source.name.location;
    return {ExitStatus::wrong_input, {diagnostic}};
  }
  if (problem.kind == Kind::missing_package) {
    diagnostic.message = problem.message;
    if (!problem.is_source && !problem.place) diagnostic.location = {};
    return {ExitStatus::machine_lacks, {diagnostic}};
  }
  if (problem.kind == Kind::crash || problem.kind == Kind::compiler)
    diagnostic.details += "\n" + useful_output(problem.output);
  if (const std::string folder = context.project;
      diagnostic.hint.empty() && Json::parse(to_text(folder)) != folder)
    diagnostic.hint =
        "the path of the project's folder is not UTF-8, which Triton needs; rename it";
  diagnostic.details +=
      fmt::format("\nwhile building {} for {}", source.text(), context.target->name);
  return {ExitStatus::failed, {diagnostic}};
}

}  // namespace precast::languages

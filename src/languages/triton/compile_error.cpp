#include "languages/triton/compile_error.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"

namespace precast::languages::triton {
namespace {

using messages::Problem;

std::string text_after(const std::string& line, std::string_view marker) {
  const size_t start = line.find(marker);
  return start == std::string::npos ? "" : line.substr(start + marker.size());
}

// Shortens "python: /path/File.cpp:481: a long C++ signature: Assertion `x' failed." to the
// assertion and the file. Returns an empty string for any other line.
std::string assertion_in(const std::string& line) {
  const std::string claim = text_after(line, ": Assertion `");
  if (claim.empty()) return "";
  const std::string rest = text_after(line, ": ");
  const std::string place = rest.substr(0, rest.find(": "));
  return fmt::format("Assertion `{} ({})", claim, place.substr(place.rfind('/') + 1));
}

// Returns the lines that say what went wrong. MLIR prints whole modules along with them.
Strings error_lines_in(const std::string& output) {
  const Strings lines = split(output, '\n');
  Strings errors;
  std::string pass;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string& line = lines[i];
    if (line.starts_with("LLVM ERROR") || line.starts_with("UNREACHABLE executed")) {
      // The reason is often printed just before.
      if (i > 0 && !lines[i - 1].empty()) errors.push_back(lines[i - 1]);
      errors.push_back(line.starts_with("LLVM") ? line : "UNREACHABLE executed");
    } else if (const std::string assertion = assertion_in(line); !assertion.empty()) {
      errors.push_back(assertion);
    } else if (const std::string name = text_after(line, "failed while executing [`");
               !name.empty()) {
      pass = "in the pass " + name.substr(0, name.find('`'));
    } else if (line.find("Failures have been detected") == std::string::npos) {
      for (const char* marker : {"error: ", "what(): "}) {
        if (line.find(marker) != std::string::npos)
          errors.emplace_back(trim(text_after(line, marker)));
      }
    }
  }
  if (!pass.empty()) errors.push_back(pass);
  return errors;
}

// The worker's message ends like this only if the job's own process died. SIGKILL does not count,
// because it comes from outside the compiler.
bool has_compiler_crashed(const Problem& problem) {
  const std::string& message = problem.message;
  return problem.kind == messages::ProblemKind::crash &&
         message.ends_with(" while running the job") &&
         message.find("SIGKILL") == std::string::npos;
}

// Returns a few lines of the compiler's output, with the most useful one first.
Strings compiler_words(const Problem& problem) {
  constexpr size_t most_lines = 4;
  constexpr size_t longest_line = 240;
  Strings lines = problem.compiler_words.value_or(Strings{});
  const std::string& message = problem.message;
  if (lines.empty()) lines = error_lines_in(problem.output);
  if (problem.kind == messages::ProblemKind::crash) {
    lines.push_back(
        replace_all(replace_all(message, "Python", "it"), " while running the job", ""));
  } else if (lines.empty() || lines.front().starts_with("in the pass ")) {
    lines.insert(lines.begin(), message);
  }
  Strings words;
  for (std::string& line : lines) {
    if (line.size() > longest_line) line = line.substr(0, longest_line) + "...";
    const bool has_room = words.size() + 1 < most_lines || &line == &lines.back();
    if (has_room && !contains(words, line)) words.push_back(line);
  }
  return words;
}

// Returns whether the compiler itself failed, as opposed to rejecting the kernel's source.
bool blame_compiler(Problem& problem, const std::string& kernel, bool is_generated) {
  if (!problem.compiler_words && !has_compiler_crashed(problem)) return false;
  const Strings words = compiler_words(problem);
  problem.message = fmt::format("Triton's compiler failed on the {}kernel `{}`: {}",
                                is_generated ? "generated " : "", kernel, words.front());
  problem.details = join({words.begin() + 1, words.end()}, "\n");
  problem.hint =
      is_generated
          ? "the fault is the compiler's, not yours; write this line with other operations, or as "
            "a kernel"
          : "the fault is the compiler's, unless it is in inline assembly; try other types, block "
            "sizes or `num_warps`, or another release of Triton";
  problem.output.clear();
  return true;
}

}  // namespace

Problem explain_for_kernel(Problem problem, const std::string& name,
                           const messages::Place& definition) {
  blame_compiler(problem, name, false);
  if (!problem.place) problem.place = definition;
  return problem;
}

Problem explain_for_launch(Problem problem, const messages::trace::KernelCall& launch,
                           bool is_generated) {
  const bool is_named = blame_compiler(problem, launch.name, is_generated);
  // The file of a generated kernel is gone when the job ends.
  if (!is_generated && problem.place) {
    if (launch.place)
      problem.details += fmt::format("\n`{}` is launched at {}:{}", launch.name, launch.place->file,
                                     launch.place->line);
    return problem;
  }
  if (!is_named)
    problem.details += fmt::format("\nwhile compiling the {}kernel `{}`",
                                   is_generated ? "generated " : "", launch.name);
  problem.place = launch.place;
  return problem;
}

}  // namespace precast::languages::triton

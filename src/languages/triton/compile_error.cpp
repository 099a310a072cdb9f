#include "languages/triton/compile_error.hpp"

#include <fmt/format.h>

#include "base/strings.hpp"

namespace precast::frontend::triton {
namespace {

std::string text_after(const std::string& line, std::string_view marker) {
  const size_t start = line.find(marker);
  return start == std::string::npos ? "" : line.substr(start + marker.size());
}

// Of "python: /path/File.cpp:481: a long C++ signature: Assertion `x' failed.", the end and the
// file.
std::string assertion_in(const std::string& line) {
  const std::string claim = text_after(line, ": Assertion `");
  if (claim.empty()) return "";
  const std::string rest = text_after(line, ": ");
  const std::string place = rest.substr(0, rest.find(": "));
  return fmt::format("Assertion `{} ({})", claim, place.substr(place.rfind('/') + 1));
}

// The lines that say what went wrong. MLIR prints whole modules beside them.
Strings complaints_in(const std::string& output) {
  const Strings lines = split(output, '\n');
  Strings complaints;
  std::string pass;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string& line = lines[i];
    if (line.starts_with("LLVM ERROR") || line.starts_with("UNREACHABLE executed")) {
      // The reason is often printed just before.
      if (i > 0 && !lines[i - 1].empty()) complaints.push_back(lines[i - 1]);
      complaints.push_back(line.starts_with("LLVM") ? line : "UNREACHABLE executed");
    } else if (const std::string assertion = assertion_in(line); !assertion.empty()) {
      complaints.push_back(assertion);
    } else if (const std::string name = text_after(line, "failed while executing [`");
               !name.empty()) {
      pass = "in the pass " + name.substr(0, name.find('`'));
    } else if (line.find("Failures have been detected") == std::string::npos) {
      for (const char* marker : {"error: ", "what(): "}) {
        if (line.find(marker) != std::string::npos)
          complaints.emplace_back(trim(text_after(line, marker)));
      }
    }
  }
  if (!pass.empty()) complaints.push_back(pass);
  return complaints;
}

// The worker says so only if the job's own process ended. SIGKILL comes from outside the compiler.
bool has_compiler_crashed(const Json& error) {
  const std::string message = error.value("message", "");
  return error.at("kind") == "crash" && message.ends_with(" while running the job") &&
         message.find("SIGKILL") == std::string::npos;
}

// The first line is the most useful one.
Strings compiler_words(const Json& error) {
  constexpr size_t most_lines = 4;
  constexpr size_t longest_line = 240;
  Strings lines = error.value("compiler_words", Strings{});
  const std::string message = error.at("message");
  if (lines.empty()) lines = complaints_in(error.value("output", ""));
  if (error.at("kind") == "crash") {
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

void add_detail(Json& error, const std::string& line) {
  error["details"] = error.value("details", "") + "\n" + line;
}

void copy_place(Json& error, const Json& place) {
  for (const char* key : {"file", "line", "column"}) {
    error.erase(key);
    if (place.contains(key)) error[key] = place[key];
  }
}

// Returns whether the compiler itself failed, as opposed to rejecting the kernel's source.
bool blame_compiler(Json& error, const std::string& kernel, bool is_generated) {
  if (!error.contains("compiler_words") && !has_compiler_crashed(error)) return false;
  const Strings words = compiler_words(error);
  error["message"] = fmt::format("Triton's compiler failed on the {}kernel `{}`: {}",
                                 is_generated ? "generated " : "", kernel, words.front());
  error["details"] = join({words.begin() + 1, words.end()}, "\n");
  error["hint"] =
      is_generated
          ? "the fault is the compiler's, not yours; write this line with other operations, or as "
            "a kernel"
          : "the fault is the compiler's, unless it is in inline assembly; try other types, block "
            "sizes or `num_warps`, or another release of Triton";
  error.erase("output");
  return true;
}

}  // namespace

Json error_of_kernel(Json error, const Json& definition) {
  blame_compiler(error, definition.value("name", ""), false);
  if (!error.contains("file")) copy_place(error, definition);
  return error;
}

Json error_of_launch(Json error, const Json& launch) {
  const std::string name = launch.at("name");
  // The file of a generated kernel is gone when the job ends.
  const bool is_generated = launch.at("kernel").contains("text");
  const bool is_named = blame_compiler(error, name, is_generated);
  if (!is_generated && error.contains("file")) {
    if (launch.contains("file")) {
      add_detail(error, fmt::format("`{}` is launched at {}:{}", name, launch.value("file", ""),
                                    launch.value("line", 0)));
    }
    return error;
  }
  if (!is_named) {
    add_detail(error, fmt::format("while compiling the {}kernel `{}`",
                                  is_generated ? "generated " : "", name));
  }
  copy_place(error, launch);
  return error;
}

}  // namespace precast::frontend::triton

// Problems that a user can fix. A bug in Precast is a std::logic_error instead, never an Error.
#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace precast {

struct SourceFile {
  std::string name;
  std::string text;
};

// A range in a file, in bytes. The default is nowhere.
struct Location {
  std::shared_ptr<const SourceFile> file;
  size_t offset = 0;
  size_t length = 0;

  // `line` counts from 1 and `column`, in bytes, from 0.
  static Location at_line(std::shared_ptr<const SourceFile> file, size_t line, size_t column);
  [[nodiscard]] size_t line() const;
};

// A string that a user wrote, and where.
struct Text {
  std::string value;
  Location location;

  // The location of a part of the value. If the value has escapes, that of the whole value.
  [[nodiscard]] Location locate(size_t offset, size_t length) const;
  [[nodiscard]] Text slice(size_t offset, size_t length) const;
  // Text that is its own source, such as a command-line argument.
  static Text standalone(std::string origin, const std::string& value);
};

struct Diagnostic {
  std::string message;
  Location location{};
  std::string hint{};
  std::string details{};  // another tool's output, or a list
  bool is_warning = false;
};

enum class ExitStatus { success = 0, failed = 1, wrong_input = 2, machine_lacks = 3 };

class Error : public std::exception {
 public:
  Error(ExitStatus status, std::vector<Diagnostic> diagnostics)
      : status_(status), diagnostics_(std::move(diagnostics)) {}

  [[nodiscard]] ExitStatus status() const { return status_; }
  [[nodiscard]] const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }
  [[nodiscard]] const char* what() const noexcept override;

 private:
  ExitStatus status_;
  std::vector<Diagnostic> diagnostics_;
};

Error wrong_input(Location location, std::string message, std::string hint = {});
Error failure(std::string message, std::string hint = {}, std::string details = {});
Error machine_lacks(std::string message, std::string hint = {}, std::string details = {});

// Both throw an Error of that status, which names the file and the cause.
void check_file_size(const std::string& name, size_t bytes, size_t most_mebibytes,
                     ExitStatus status);
void check_not_utf16(const SourceFile& file, ExitStatus status);

// Gathers problems, so that one does not hide the next. Repeats are dropped.
class Diagnostics {
 public:
  void add(const Error& error);
  void warn(Diagnostic warning);

  // Returns false, and keeps the Error, if `work` throws one.
  template <typename Work>
  bool attempt(Work&& work) {
    try {
      std::forward<Work>(work)();
      return true;
    } catch (const Error& error) {
      add(error);
      return false;
    }
  }

  [[nodiscard]] ExitStatus status() const { return status_; }
  [[nodiscard]] bool has_failed() const { return status_ != ExitStatus::success; }
  [[nodiscard]] const std::vector<Diagnostic>& all() const { return all_; }
  void throw_if_failed() const;

 private:
  void keep(Diagnostic diagnostic);

  ExitStatus status_ = ExitStatus::success;
  std::vector<Diagnostic> all_;
};

// "file:line:column: error: message", the line, a caret, the details and the hint.
std::string render(const Diagnostic& diagnostic, bool use_color = false);

}  // namespace precast

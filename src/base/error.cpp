#include "base/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "base/strings.hpp"

namespace precast {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

size_t character_count(std::string_view utf8) {
  return static_cast<size_t>(std::count_if(utf8.begin(), utf8.end(), starts_character));
}

size_t start_of_character(std::string_view utf8, size_t offset) {
  for (int step = 0; step < 3 && offset > 0 && !starts_character(utf8[offset]); ++step) --offset;
  return offset;
}

// A user's text must not send control codes to the terminal.
std::string printable(std::string text) {
  for (char& byte : text) {
    if (byte == '\t' || byte == '\r') byte = ' ';
    if (byte != '\n' && (static_cast<unsigned char>(byte) < 0x20 || byte == 0x7f)) byte = '?';
  }
  return text;
}

struct Excerpt {
  size_t column;
  std::string lines;
};

Excerpt excerpt_of(const Location& location) {
  const std::string_view text = location.file->text;
  const size_t offset = std::min(location.offset, text.size());
  const size_t start = offset == 0 ? 0 : text.rfind('\n', offset - 1) + 1;
  const size_t end = std::min(text.find_first_of("\r\n", offset), text.size());
  const size_t column = 1 + character_count(text.substr(start, offset - start));
  // Of a generated line, only the part around the caret is shown.
  constexpr size_t reach = 200;
  const size_t first = offset - start > reach ? start_of_character(text, offset - reach) : start;
  const size_t last = end - offset > reach ? start_of_character(text, offset + reach) : end;
  const std::string before =
      (first > start ? "..." : "") + std::string(text.substr(first, offset - first));
  const std::string_view after = text.substr(offset, last - offset);
  const size_t width = character_count(after.substr(0, location.length));
  const std::string number = std::to_string(location.line());
  return {column,
          fmt::format(" {} | {}{}\n {} | {}^{}\n", number, printable(before + std::string(after)),
                      last < end ? "..." : "", std::string(number.size(), ' '),
                      std::string(character_count(before), ' '),
                      std::string(std::max<size_t>(width, 1) - 1, '~'))};
}

}  // namespace

Location Location::at_line(std::shared_ptr<const SourceFile> file, size_t line, size_t column) {
  size_t start = 0;
  for (size_t i = 1; i < line; ++i) {
    const size_t end = file->text.find('\n', start);
    if (end == std::string::npos) break;
    start = end + 1;
  }
  return {std::move(file), start + column, 1};
}

size_t Location::line() const {
  const std::string_view before = std::string_view(file->text).substr(0, offset);
  return 1 + static_cast<size_t>(std::count(before.begin(), before.end(), '\n'));
}

Location Text::locate(size_t offset, size_t length) const {
  if (!location.file) return location;
  const size_t start =
      std::string_view(location.file->text).substr(location.offset, location.length).find(value);
  if (start == std::string_view::npos) return location;
  return {location.file, location.offset + start + offset, length};
}

Text Text::slice(size_t offset, size_t length) const {
  std::string part = value.substr(offset, length);
  const size_t size = part.size();
  return {std::move(part), locate(offset, size)};
}

Text Text::standalone(std::string origin, const std::string& value) {
  return {value,
          {std::make_shared<SourceFile>(SourceFile{std::move(origin), value}), 0, value.size()}};
}

const char* Error::what() const noexcept {
  return diagnostics_.empty() ? "error" : diagnostics_.front().message.c_str();
}

Error wrong_input(Location location, std::string message, std::string hint) {
  return {ExitStatus::wrong_input, {{std::move(message), std::move(location), std::move(hint)}}};
}

Error failure(std::string message, std::string hint, std::string details) {
  return {ExitStatus::failed, {{std::move(message), {}, std::move(hint), std::move(details)}}};
}

Error machine_lacks(std::string message, std::string hint, std::string details) {
  return {ExitStatus::machine_lacks,
          {{std::move(message), {}, std::move(hint), std::move(details)}}};
}

void check_file_size(const std::string& name, size_t bytes, size_t most_mebibytes,
                     ExitStatus status) {
  if (bytes <= most_mebibytes << 20U) return;
  throw Error(status, {{fmt::format("{} is larger than the limit of {} MiB", name, most_mebibytes),
                        {},
                        "check that it is the right file, or split the library in several"}});
}

void check_not_utf16(const SourceFile& file, ExitStatus status) {
  const std::string_view start = std::string_view(file.text).substr(0, 2);
  // Without a byte order mark, a first character from ASCII has a zero byte beside it.
  if (start == "\xFF\xFE" || start == "\xFE\xFF" ||
      (start.size() == 2 && (start[0] == '\0') != (start[1] == '\0'))) {
    throw Error(status, {{file.name + " is saved as UTF-16", {}, "save it as UTF-8"}});
  }
}

void Diagnostics::add(const Error& error) {
  status_ = std::max(status_, error.status());
  for (const Diagnostic& diagnostic : error.diagnostics()) keep(diagnostic);
}

void Diagnostics::warn(Diagnostic warning) {
  warning.is_warning = true;
  keep(std::move(warning));
}

void Diagnostics::keep(Diagnostic diagnostic) {
  const bool is_repeat = std::any_of(all_.begin(), all_.end(), [&](const Diagnostic& earlier) {
    return earlier.location.offset == diagnostic.location.offset &&
           earlier.message == diagnostic.message;
  });
  if (!is_repeat) all_.push_back(std::move(diagnostic));
}

void Diagnostics::throw_if_failed() const {
  if (has_failed()) throw Error(status_, all_);
}

std::string render(const Diagnostic& diagnostic, bool use_color) {
  const auto paint = [&](std::string_view label, int color) {
    return use_color ? fmt::format("\x1b[1;{}m{}\x1b[0m", color, label) : std::string(label);
  };
  std::string text =
      fmt::format("{} {}\n", diagnostic.is_warning ? paint("warning:", 33) : paint("error:", 31),
                  printable(diagnostic.message));
  if (const Location& location = diagnostic.location; location.file) {
    const Excerpt excerpt = excerpt_of(location);
    text = fmt::format("{}:{}:{}: {}{}", printable(location.file->name), location.line(),
                       excerpt.column, text, excerpt.lines);
  }
  for (const std::string& line : split(printable(diagnostic.details), '\n')) {
    if (!trim(line).empty()) text += fmt::format("  {}\n", line);
  }
  if (!diagnostic.hint.empty()) {
    text += fmt::format("  {} {}\n", paint("hint:", 36), printable(diagnostic.hint));
  }
  return text;
}

}  // namespace precast

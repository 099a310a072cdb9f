#include "record/toml_text.hpp"

#include <fmt/format.h>

#include "base/json.hpp"

namespace precast::record {
namespace {

using manifest::Node;

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

size_t end_of(const Location& location) { return location.offset + location.length; }

std::string_view text_at(const Location& location) {
  return std::string_view(location.file->text).substr(location.offset, location.length);
}

std::string dotted(const KeyPath& path) { return join(map_to_strings(path, toml_key), "."); }

// The first character after the key that is not blank: `=`, `.` or `]`.
char sign_after_key(const Node& node) {
  const std::string& text = node.key.location.file->text;
  const size_t next = text.find_first_not_of(" \t", end_of(node.key.location));
  return next != std::string::npos ? text[next] : '\n';
}

}  // namespace

std::string toml_key(const std::string& key) {
  const bool is_bare = !key.empty() && std::all_of(key.begin(), key.end(), [](char c) {
    return is_identifier_character(c) || c == '-';
  });
  return is_bare ? key : toml_value(key);
}

std::string toml_value(const expr::Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) {
    const std::string text = fmt::format("{}", *real);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }
  // A string of JSON is one of TOML, except that TOML must also escape this control character.
  return replace_all(to_text(Json(std::get<std::string>(value))), "\x7F", "\\u007F");
}

bool is_written_as_value(const Node& node) { return sign_after_key(node) == '='; }

std::string value_text(const Node& node) {
  if (is_written_as_value(node)) return std::string(text_at(node.location));
  if (node.kind == Node::Kind::array)
    return "[" + join(map_to_strings(node.children, value_text), ", ") + "]";
  const Strings entries = map_to_strings(node.children, [](const Node& entry) {
    return toml_key(entry.key.value) + " = " + value_text(entry);
  });
  return "{ " + join(entries, ", ") + " }";
}

TomlText::TomlText(SourceFile file)
    : file_(std::move(file)),
      has_crlf_(file_.text.find("\r\n") != std::string::npos),
      has_mark_(file_.text.starts_with(byte_order_mark)),
      root_(manifest::parse_document(file_)) {
  file_.text = as_plain_text(std::move(file_.text));
}

const Node* TomlText::find(const KeyPath& path) const {
  const Node* node = &root_;
  for (size_t i = 0; i < path.size() && node != nullptr; ++i) node = node->find(path[i]);
  return node;
}

std::string TomlText::text() const {
  return std::string(has_mark_ ? byte_order_mark : "") +
         (has_crlf_ ? replace_all(file_.text, "\n", "\r\n") : file_.text);
}

void TomlText::splice(size_t begin, size_t end, const std::string& inserted) {
  SourceFile edited = file_;
  edited.text.replace(begin, end - begin, inserted);
  root_ = manifest::parse_document(edited);
  file_ = std::move(edited);
}

size_t TomlText::start_of_line(size_t offset) const {
  return offset == 0 ? 0 : file_.text.rfind('\n', offset - 1) + 1;
}

size_t TomlText::end_of_line(size_t offset) const {
  return std::min(file_.text.find('\n', offset), file_.text.size());
}

void TomlText::add_table(const KeyPath& path, const std::string& lines) {
  const std::string& text = file_.text;
  std::string gap = text.ends_with('\n') ? "\n" : "\n\n";
  if (text.empty() || text.ends_with("\n\n")) gap.clear();
  splice(text.size(), text.size(), fmt::format("{}[{}]\n{}", gap, dotted(path), lines));
}

// Returns the last key of the table that is written with `=`, directly or after dots.
const Node* TomlText::last_assignment(const Node& table) const {
  const Node* last = nullptr;
  for (const Node& entry : table.children) {
    const size_t line = start_of_line(entry.key.location.offset);
    if (file_.text[file_.text.find_first_not_of(" \t", line)] == '[') continue;
    const Node* found = is_written_as_value(entry) ? &entry : last_assignment(entry);
    if (found != nullptr && (last == nullptr || found->location.offset > last->location.offset))
      last = found;
  }
  return last;
}

void TomlText::add_key(const KeyPath& table, const std::string& key, const std::string& value) {
  const Node& parent = *find(table);
  const std::string assignment = toml_key(key) + " = " + value;
  const Node* last = last_assignment(parent);
  if (is_written_as_value(parent)) {
    if (last == nullptr) return replace(parent, "{ " + assignment + " }");
    return splice(end_of(last->location), end_of(last->location), ", " + assignment);
  }
  if (last == nullptr) {
    // Without a header of its own, the table exists only because one below it does.
    if (sign_after_key(parent) != ']') return add_table(table, assignment + "\n");
    const size_t end = end_of_line(parent.key.location.offset);
    return splice(end, end, "\n" + assignment);
  }
  // The new line starts as a neighbour's does, with the same blanks and dotted keys.
  const Node& neighbour =
      *std::find_if(parent.children.begin(), parent.children.end(), [&](const Node& entry) {
        return &entry == last || (!is_written_as_value(entry) && last_assignment(entry) == last);
      });
  const size_t start = start_of_line(neighbour.key.location.offset);
  const size_t end = end_of_line(end_of(last->location));
  splice(end, end,
         "\n" + file_.text.substr(start, neighbour.key.location.offset - start) + assignment);
}

void TomlText::add_item(const KeyPath& list, const std::string& value) {
  const Node& parent = *find(list);
  if (!is_written_as_value(parent)) {
    const Node item = manifest::parse_document({file_.name, "item = " + value}).children.front();
    std::string lines;
    for (const Node& entry : item.entries())
      lines += toml_key(entry.key.value) + " = " + value_text(entry) + "\n";
    const Node& final_item = parent.children.back();
    const Node* last = last_assignment(final_item);
    const size_t end =
        end_of_line(last != nullptr ? end_of(last->location) : final_item.location.offset);
    return splice(end, end, fmt::format("\n\n[[{}]]\n{}", dotted(list), trim(lines)));
  }
  const size_t close = end_of(parent.location) - 1;
  if (parent.children.empty()) {
    const bool has_own_line = start_of_line(close) > parent.location.offset;
    return splice(close, close, has_own_line ? "    " + value + ",\n" : value);
  }
  const Location& last = parent.children.back().location;
  const size_t end = end_of_line(end_of(last));
  if (close < end) return splice(end_of(last), end_of(last), ", " + value);
  const size_t start = start_of_line(last.offset);
  const size_t blanks = file_.text.find_first_not_of(" \t", start) - start;
  const std::string rest = file_.text.substr(end_of(last), end - end_of(last));
  splice(end_of(last), end,
         fmt::format("{}{}\n{}{},", trim(rest).starts_with(',') ? "" : ",", rest,
                     blanks > 0 ? file_.text.substr(start, blanks) : "    ", value));
}

void TomlText::replace(const Node& node, const std::string& value) {
  splice(node.location.offset, end_of(node.location), value);
}

// A comment on the line stays. A line that is left blank goes.
void TomlText::remove_line_part(size_t begin, size_t end) {
  const std::string& text = file_.text;
  const size_t start = start_of_line(begin);
  end = std::min(text.find_first_not_of(" \t", end), text.size());
  if (end == end_of_line(end) && trim(text.substr(start, begin - start)).empty())
    return splice(start, std::min(end + 1, text.size()), "");
  splice(begin, end, "");
}

void TomlText::remove_with_comma(size_t begin, size_t end) {
  const std::string& text = file_.text;
  const size_t next = text.find_first_not_of(" \t\n", end);
  if (text[next] == ',') return remove_line_part(begin, next + 1);
  const size_t previous = text.find_last_not_of(" \t", begin - 1);
  text[previous] == ',' ? splice(previous, end, "") : remove_line_part(begin, end);
}

void TomlText::remove_key(const KeyPath& path) {
  const Node& node = *find(path);
  const size_t key = node.key.location.offset;
  if (is_written_as_value(*find({path.begin(), path.end() - 1})))
    return remove_with_comma(key, end_of(node.location));
  remove_line_part(file_.text.find_first_not_of(" \t", start_of_line(key)), end_of(node.location));
}

void TomlText::remove_item(const KeyPath& list, size_t index) {
  const Location& item = find(list)->children.at(index).location;
  remove_with_comma(item.offset, end_of(item));
}

}  // namespace precast::record

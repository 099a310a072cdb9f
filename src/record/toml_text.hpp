// Edits the text of a TOML file in place, so that its comments, order and spacing stay as they are.
//
// toml++ cannot write a file back with its comments. It does say where each key and value is, and
// each edit replaces only those bytes. The text is parsed again after each edit.
#pragma once

#include "manifest/document.hpp"

namespace precast::record {

std::string toml_key(const std::string& key);
std::string toml_value(const expr::Value& value);

// The keys that lead to a table or a value.
using KeyPath = Strings;

class TomlText {
 public:
  // This and each edit throw Error if the text is not TOML.
  explicit TomlText(SourceFile file);

  // An edit ends the life of every node.
  [[nodiscard]] const manifest::Node& root() const { return root_; }
  [[nodiscard]] const manifest::Node* find(const KeyPath& path) const;
  // With the line endings and the byte order mark that the file had.
  [[nodiscard]] std::string text() const;

  // Appends a header, and then these lines.
  void add_table(const KeyPath& path, const std::string& lines);
  // Each value is given as TOML. The table or the list must exist.
  void add_key(const KeyPath& table, const std::string& key, const std::string& value);
  void add_item(const KeyPath& list, const std::string& value);
  void replace(const manifest::Node& node, const std::string& value);
  void remove_key(const KeyPath& path);
  void remove_item(const KeyPath& list, size_t index);

 private:
  void splice(size_t begin, size_t end, const std::string& inserted);
  void remove_with_comma(size_t begin, size_t end);
  void remove_line_part(size_t begin, size_t end);
  [[nodiscard]] size_t start_of_line(size_t offset) const;
  [[nodiscard]] size_t end_of_line(size_t offset) const;
  [[nodiscard]] const manifest::Node* last_assignment(const manifest::Node& table) const;

  SourceFile file_;
  bool has_crlf_;
  bool has_mark_;
  manifest::Node root_;
};

// Whether the node is written after a key and `=`, or in such a list. Others have a header or dots.
bool is_written_as_value(const manifest::Node& node);
// Returns the node as a value of TOML. It is the text that was written, where there is such a text.
std::string value_text(const manifest::Node& node);

}  // namespace precast::record

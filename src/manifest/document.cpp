#include "manifest/document.hpp"

#include <fmt/format.h>

#include "manifest/limits.hpp"
#include "manifest/toml.hpp"

namespace precast::manifest {
namespace {

class Converter {
 public:
  explicit Converter(std::shared_ptr<const SourceFile> file) : file_(std::move(file)) {
    const std::string& text = file_->text;
    size_t characters = 0;
    for (size_t i = 0; i < text.size(); ++i) {
      if ((static_cast<unsigned char>(text[i]) & 0xC0U) == 0x80U) {
        continuations_.push_back(characters);
        continue;
      }
      ++characters;
      if (text[i] == '\n') line_starts_.push_back(characters);
    }
  }

  [[nodiscard]] Location locate(const toml::source_region& region) const {
    const size_t begin = offset_of(region.begin);
    return {file_, begin, std::max(offset_of(region.end), begin) - begin};
  }

  [[nodiscard]] Node convert(const toml::node& source, const Text& key) const {
    Node node{.kind = Node::Kind::value, .key = key, .location = locate(source.source())};
    if (const toml::table* table = source.as_table()) {
      node.kind = Node::Kind::table;
      for (const auto& [name, child] : *table) {
        node.children.push_back(convert(child, {std::string(name.str()), locate(name.source())}));
      }
      std::stable_sort(node.children.begin(), node.children.end(),
                       [](const Node& a, const Node& b) {
                         return a.key.location.offset < b.key.location.offset;
                       });
    } else if (const toml::array* array = source.as_array()) {
      node.kind = Node::Kind::array;
      for (const toml::node& item : *array) node.children.push_back(convert(item, key));
    } else if (const auto* string = source.as_string()) {
      node.value = string->get();
    } else if (const auto* integer = source.as_integer()) {
      node.value = integer->get();
    } else if (const auto* real = source.as_floating_point()) {
      node.value = real->get();
    } else if (const auto* boolean = source.as_boolean()) {
      node.value = boolean->get();
    } else {
      node.kind = Node::Kind::date;
    }
    return node;
  }

 private:
  // toml++ counts columns in characters. A generated list may put megabytes on one line.
  [[nodiscard]] size_t offset_of(toml::source_position position) const {
    const size_t line = std::clamp<size_t>(position.line, 1, line_starts_.size());
    const size_t characters = line_starts_[line - 1] + std::max<size_t>(position.column, 1) - 1;
    const auto past = std::upper_bound(continuations_.begin(), continuations_.end(), characters);
    return std::min(characters + static_cast<size_t>(past - continuations_.begin()),
                    file_->text.size());
  }

  std::shared_ptr<const SourceFile> file_;
  // The positions, counted in characters, of each line start and of each UTF-8 continuation byte.
  std::vector<size_t> line_starts_{0};
  std::vector<size_t> continuations_;
};

}  // namespace

bool Node::is_string() const {
  return kind == Kind::value && std::holds_alternative<std::string>(value);
}

Error Node::must_be(std::string_view what) const {
  std::string found = kind == Kind::table ? "a table" : "a list";
  if (kind == Kind::date) found = "a date";
  if (kind == Kind::value) found = expr::describe(expr::type_of(value));
  return wrong_input(location, fmt::format("`{}` takes {}, not {}", key.value, what, found));
}

Text Node::text() const {
  if (!is_string()) throw must_be("a string");
  return {std::get<std::string>(value), location};
}

int64_t Node::integer() const {
  if (kind != Kind::value || !std::holds_alternative<int64_t>(value)) throw must_be("an integer");
  return std::get<int64_t>(value);
}

const std::vector<Node>& Node::entries() const {
  if (kind != Kind::table) throw must_be("a table");
  return children;
}

const std::vector<Node>& Node::items() const {
  if (kind != Kind::array) throw must_be("a list");
  return children;
}

std::vector<Text> Node::texts() const {
  std::vector<Text> texts;
  for (const Node& item : items()) texts.push_back(item.text());
  return texts;
}

const Node* Node::find(std::string_view name) const {
  for (const Node& entry : entries()) {
    if (entry.key.value == name) return &entry;
  }
  return nullptr;
}

const Node& Node::require(std::string_view name, std::string_view example) const {
  if (const Node* entry = find(name)) return *entry;
  throw wrong_input(location, fmt::format("`{}` lacks `{}`", key.value, name),
                    fmt::format("add, for example, {}", example));
}

void Node::allow_only(const Strings& names) const {
  Diagnostics problems;
  for (const Node& entry : entries()) {
    if (contains(names, entry.key.value)) continue;
    problems.add(wrong_input(entry.key.location, fmt::format("unknown key `{}`", entry.key.value),
                             suggest(entry.key.value, names)));
    if (problems.all().size() == most_problems) break;
  }
  problems.throw_if_failed();
}

Node parse_document(SourceFile file) {
  check_not_utf16(file, ExitStatus::wrong_input);
  file.text = as_plain_text(std::move(file.text));
  const auto shared = std::make_shared<const SourceFile>(std::move(file));
  check_nesting(shared);
  const Converter converter(shared);
  try {
    return converter.convert(toml::parse(shared->text), {shared->name, {}});
  } catch (const toml::parse_error& error) {
    throw wrong_input(converter.locate(error.source()), std::string(error.description()));
  }
}

}  // namespace precast::manifest

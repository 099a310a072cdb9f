#include "record/merge.hpp"

namespace precast::record {
namespace {

using manifest::Node;

KeyPath below(KeyPath path, const std::string& key) {
  path.push_back(key);
  return path;
}

bool has_item(const Node* list, const Node& item) {
  return list != nullptr && std::any_of(list->children.begin(), list->children.end(),
                                        [&](const Node& other) { return are_equal(other, item); });
}

// Replacing such a list or table as a whole would lose what the user wrote inside it.
bool may_hold_comment(const Node& node) {
  return node.kind != Node::Kind::value &&
         (!is_written_as_value(node) || value_text(node).find('#') != std::string::npos);
}

class Merger {
 public:
  Merger(TomlText& text, size_t depth) : text_(text), depth_(depth) {}

  void merge_keys(const KeyPath& table, const Node* before, const Node* now) {
    const auto entry = [](const Node* node, const std::string& key) {
      return node != nullptr && node->kind == Node::Kind::table ? node->find(key) : nullptr;
    };
    Strings keys;
    for (const Node* side : {now, before}) {
      for (size_t i = 0; side != nullptr && i < side->children.size(); ++i) {
        if (!contains(keys, side->children[i].key.value))
          keys.push_back(side->children[i].key.value);
      }
    }
    for (const std::string& key : keys) merge(table, key, entry(before, key), entry(now, key));
  }

  Strings kept;

 private:
  void merge(const KeyPath& table, const std::string& key, const Node* before, const Node* now) {
    const KeyPath path = below(table, key);
    const Node* current = text_.find(path);
    if (current == nullptr) {
      // A table that is written with dots goes with its last key.
      if (before == nullptr && text_.find(table) != nullptr)
        text_.add_key(table, key, value_text(*now));
      return;
    }
    const Node::Kind kind = (now != nullptr ? now : before)->kind;
    if (table.size() == depth_ && kind == current->kind && kind != Node::Kind::value) {
      kind == Node::Kind::table ? merge_keys(path, before, now) : merge_items(path, before, now);
      current = text_.find(path);
      const bool is_empty = current != nullptr && current->children.empty();
      if (now == nullptr && is_empty && !may_hold_comment(*current)) text_.remove_key(path);
    } else if (now == nullptr || !are_equal(*current, *now)) {
      merge_value(path, *current, before, now);
    }
  }

  void merge_value(const KeyPath& path, const Node& current, const Node* before, const Node* now) {
    if (before == nullptr || !are_equal(current, *before) || may_hold_comment(current)) {
      kept.push_back(join({path.begin() + static_cast<std::ptrdiff_t>(depth_), path.end()}, "."));
    } else if (now != nullptr) {
      text_.replace(current, value_text(*now));
    } else {
      text_.remove_key(path);
    }
  }

  void merge_items(const KeyPath& list, const Node* before, const Node* now) {
    for (size_t i = 0; now != nullptr && i < now->children.size(); ++i) {
      const Node& item = now->children[i];
      if (!has_item(before, item) && !has_item(text_.find(list), item))
        text_.add_item(list, value_text(item));
    }
    if (!is_written_as_value(*text_.find(list))) return;
    for (size_t i = text_.find(list)->children.size(); i-- > 0;) {
      const Node& item = text_.find(list)->children[i];
      if (has_item(before, item) && !has_item(now, item)) text_.remove_item(list, i);
    }
  }

  TomlText& text_;
  size_t depth_;
};

}  // namespace

bool are_equal(const Node& first, const Node& second) {
  if (first.kind != second.kind || first.children.size() != second.children.size()) return false;
  if (first.kind == Node::Kind::value) return toml_value(first.value) == toml_value(second.value);
  for (size_t i = 0; i < first.children.size(); ++i) {
    const Node& part = first.children[i];
    const Node* other =
        first.kind == Node::Kind::table ? second.find(part.key.value) : &second.children[i];
    if (other == nullptr || !are_equal(part, *other)) return false;
  }
  return true;
}

Strings merge_table(TomlText& text, const KeyPath& table, const std::string& before,
                    const std::string& now) {
  if (text.find(table) == nullptr) {
    text.add_table(table, now);
    return {};
  }
  const Node old_keys = manifest::parse_document({"the table that was recorded before", before});
  const Node new_keys = manifest::parse_document({"the recorded table", now});
  Merger merger(text, table.size());
  merger.merge_keys(table, &old_keys, &new_keys);
  return merger.kept;
}

}  // namespace precast::record

// A TOML file as a tree that remembers where everything was written, and in what order.
//
// Only document.cpp includes toml++. Each accessor throws an Error that points at the value if the
// value has the wrong kind.
#pragma once

#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "expr/expr.hpp"

namespace precast::manifest {

// Reading stops after this many problems, because the file is then probably not a manifest.
constexpr size_t most_problems = 200;

struct Node {
  enum class Kind { table, array, value, date };

  Kind kind = Kind::table;
  Text key{};  // the items of an array have the array's key
  Location location{};
  expr::Value value{};
  std::vector<Node> children{};

  [[nodiscard]] bool is_string() const;
  [[nodiscard]] Text text() const;
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] const std::vector<Node>& entries() const;
  [[nodiscard]] const std::vector<Node>& items() const;
  [[nodiscard]] std::vector<Text> texts() const;

  [[nodiscard]] const Node* find(std::string_view name) const;
  // If the key is missing, the error suggests adding the line `example`.
  [[nodiscard]] const Node& require(std::string_view name, std::string_view example) const;
  // Throws an Error that lists every key which is not in `names`.
  void allow_only(const Strings& names) const;
  [[nodiscard]] Error must_be(std::string_view what) const;
};

Node parse_document(SourceFile file);

}  // namespace precast::manifest

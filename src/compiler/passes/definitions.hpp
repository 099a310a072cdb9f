// Finds the operation that has computed an operand, for passes that look for a pattern.
#pragma once

#include "compiler/graph/graph.hpp"

namespace precast::compiler {

// Returns the value of a number that is known when the kernel is compiled.
std::optional<double> literal_of(const Operand& operand);

// It points into the graph's nodes, so it may not be used once they have changed.
class Definitions {
 public:
  explicit Definitions(const Graph& graph);

  // Returns the only node that writes the operand's storage, if it has this name, sets all of that
  // storage, and has no template of the user's. The operand may be any view of its result.
  [[nodiscard]] const Node* find(const Operand& operand, std::string_view name) const;
  // The same, where the operand must be that very result.
  [[nodiscard]] const Node* find_exact(const Operand& operand, std::string_view name) const;
  // Whether a later node may write what this node reads.
  [[nodiscard]] bool is_overwritten(const Node& reader, size_t operand) const;
  // The caller counts as a reader of what it sees.
  [[nodiscard]] size_t count_readers(const Node& node) const {
    return reader_counts_[node.result.storage];
  }

 private:
  const Graph& graph_;
  std::vector<const Node*> last_writers_;
  std::vector<size_t> write_counts_;
  std::vector<size_t> reader_counts_;
};

}  // namespace precast::compiler

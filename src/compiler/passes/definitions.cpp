#include "compiler/passes/definitions.hpp"

namespace precast::compiler {

std::optional<double> literal_of(const Operand& operand) {
  const auto* number = std::get_if<Number>(&operand);
  if (number == nullptr || !number->formula.is_literal()) return std::nullopt;
  return std::get<double>(expr::Expr::make(expr::Op::to_float, {number->formula}).value());
}

Definitions::Definitions(const Graph& graph)
    : graph_(graph), last_writers_(graph.storages.size()), write_counts_(graph.storages.size()) {
  for (const Storage& storage : graph.storages)
    reader_counts_.push_back(storage.is_visible ? 1 : 0);
  for (const Node& node : graph.nodes) {
    for (const size_t storage : node.reads()) ++reader_counts_[storage];
    for (const size_t storage : node.writes()) {
      last_writers_[storage] = &node;
      ++write_counts_[storage];
    }
  }
}

const Node* Definitions::find(const Operand& operand, std::string_view name) const {
  const View* view = std::get_if<View>(&operand);
  if (view == nullptr || write_counts_[view->storage] != 1 ||
      graph_.storages[view->storage].is_parameter())
    return nullptr;
  const Node* node = last_writers_[view->storage];
  const bool defines = graph_.writes_whole(*node) && node->result.type == view->type;
  return defines && node->name() == name && !node->has_users_template ? node : nullptr;
}

const Node* Definitions::find_exact(const Operand& operand, std::string_view name) const {
  const Node* node = find(operand, name);
  return node != nullptr && node->result == std::get<View>(operand) ? node : nullptr;
}

bool Definitions::is_overwritten(const Node& reader, size_t operand) const {
  const View* view = std::get_if<View>(&reader.operands.at(operand));
  const Node* writer = view != nullptr ? last_writers_[view->storage] : nullptr;
  return writer != nullptr && writer >= &reader;
}

}  // namespace precast::compiler

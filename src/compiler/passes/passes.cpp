#include "compiler/passes/passes.hpp"

#include <numeric>
#include <unordered_map>

namespace precast::compiler {
namespace {

std::vector<size_t> each_storage_as_itself(const Graph& graph) {
  std::vector<size_t> storages(graph.storages.size());
  std::iota(storages.begin(), storages.end(), 0);
  return storages;
}

void redirect_operands(Node& node, const std::vector<size_t>& storages) {
  for (Operand& operand : node.operands) {
    if (View* view = std::get_if<View>(&operand)) view->storage = storages[view->storage];
  }
}

bool computes_the_same(const Node& first, const Node& second) {
  View result = second.result;
  result.storage = first.result.storage;
  return first.operands == second.operands && first.result == result &&
         first.operation().computation == second.operation().computation;
}

}  // namespace

void separate_versions(Graph& graph) {
  std::vector<bool> is_written(graph.storages.size());
  std::vector<bool> overwrites;
  for (const Node& node : graph.nodes) {
    overwrites.push_back(graph.writes_whole(node) && is_written[node.result.storage]);
    if (!node.is_foreign()) is_written[node.result.storage] = true;
  }
  // From the end, so that the last version keeps the storage that the caller may see.
  std::vector<size_t> current = each_storage_as_itself(graph);
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    Node& node = graph.nodes[i];
    if (node.is_foreign()) continue;
    const size_t written = std::exchange(node.result.storage, current[node.result.storage]);
    const Storage& storage = graph.storages[written];
    if (overwrites[i] && storage.is_allocated && !storage.is_foreign) {
      current[written] = graph.storages.size();
      graph.storages.push_back(graph.storages[written]);
      graph.storages.back().is_visible = false;
    }
    redirect_operands(node, current);
  }
}

void share_equal_nodes(Graph& graph) {
  std::vector<size_t> last_write(graph.storages.size());
  std::vector<size_t> write_count(graph.storages.size());
  for (const Node& node : graph.nodes) {
    if (!node.is_foreign()) ++write_count[node.result.storage];
  }
  std::vector<size_t> shared = each_storage_as_itself(graph);
  std::unordered_multimap<uint64_t, const Node*> seen;
  size_t position = 0;
  for (Node& node : graph.nodes) {
    redirect_operands(node, shared);
    ++position;
    for (const size_t storage : node.foreign_storages) last_write[storage] = position;
    if (node.is_foreign()) continue;
    uint64_t key = std::hash<std::string>()(node.name());
    for (const Operand& operand : node.operands) {
      const View* view = std::get_if<View>(&operand);
      key = combine_hashes(
          key, view == nullptr ? std::hash<std::string>()(std::get<Number>(operand).formula.text())
                               : combine_hashes(view->offset.hash() + view->storage,
                                                last_write[view->storage]));
    }
    for (const Index& size : node.result.sizes) key = combine_hashes(key, size.hash());
    const size_t written = node.result.storage;
    last_write[written] = position;
    const Storage& storage = graph.storages[written];
    if (write_count[written] > 1 || storage.is_visible || storage.is_foreign ||
        !graph.writes_whole(node))
      continue;
    const auto [first, last] = seen.equal_range(key);
    const auto equal = std::find_if(
        first, last, [&](const auto& each) { return computes_the_same(*each.second, node); });
    if (equal == last) {
      seen.emplace(key, &node);
    } else {
      shared[written] = equal->second->result.storage;
      graph.storages[shared[written]].must_be_stored |= storage.must_be_stored;
    }
  }
}

void remove_dead_code(Graph& graph) {
  std::vector<bool> is_used;
  for (const Storage& storage : graph.storages) is_used.push_back(storage.is_visible);
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (!node->is_foreign() && !is_used[node->result.storage]) continue;
    for (const size_t storage : node->reads()) is_used[storage] = true;
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
}

}  // namespace precast::compiler

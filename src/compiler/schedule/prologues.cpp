#include "compiler/schedule/prologues.hpp"

#include "compiler/schedule/fuse.hpp"

namespace precast::compiler {
namespace {

// Returns the variable of the nest's only reduced axis, if it has this extent.
std::optional<Index> reduced_variable(const Nest& nest, const Index& extent) {
  if (nest.kind != Nest::Kind::reduction ||
      std::ranges::count(nest.axes, false, &Axis::is_outer) != 1)
    return std::nullopt;
  const auto axis = std::ranges::find(nest.axes, false, &Axis::is_outer);
  if (axis->extent != extent) return std::nullopt;
  return nest.variable(static_cast<size_t>(axis - nest.axes.begin()));
}

// Returns the reader with the row's values in place of its loads of them, if they all fit.
std::optional<Nest> with_prologue(const Nest& row, Nest reader) {
  const std::optional<Index> variable = reduced_variable(reader, row.axes[0].extent);
  if (!variable) return std::nullopt;
  Rewriter moved({*variable});
  bool fits = true;
  Rewriter forward({}, [&](const Value* load) {
    const auto store = std::ranges::find(row.stores, load->storage, &Store::storage);
    if (store == row.stores.end()) return load;
    fits &= load->index == moved(store->index) && load->type == store->value->type &&
            load->operands.empty();
    return moved(store->value);
  });
  reader.rewrite(forward);
  reader.add_nodes(row.nodes);
  return fits ? std::optional(std::move(reader)) : std::nullopt;
}

class Repeater {
 public:
  Repeater(std::vector<Nest>& nests, const Graph& graph)
      : nests_(nests), graph_(graph), uses_(nests, graph) {}

  // Leaves the nest with no stores, if all of its readers can compute it.
  void offer(size_t position) {
    Nest& row = nests_[position];
    std::set<size_t> readers;
    for (const Store& store : row.stores) {
      if (graph_.storages[store.storage].is_visible || uses_.writers[store.storage].size() > 1 ||
          store.guard != nullptr || !store.update.empty())
        return;
      readers.insert(uses_.readers[store.storage].begin(), uses_.readers[store.storage].end());
    }
    if (readers.empty() || *readers.begin() <= position ||
        uses_.is_any_written(effects_of(row, graph_).reads, position, *readers.rbegin()))
      return;
    std::map<size_t, Nest> changed;
    for (const size_t reader : readers) {
      // A reader of one row would only grow into a longer chain of reductions.
      std::optional<Nest> fused =
          nests_[reader].axes.size() > 1 ? with_prologue(row, nests_[reader]) : std::nullopt;
      if (!fused) return;
      changed.emplace(reader, std::move(*fused));
    }
    for (auto& [reader, nest] : changed) nests_[reader] = std::move(nest);
    row.stores.clear();
  }

 private:
  std::vector<Nest>& nests_;
  const Graph& graph_;
  StorageUses uses_;
};

}  // namespace

void repeat_in_prologues(std::vector<Nest>& nests, const Graph& graph, const Chip& chip) {
  constexpr size_t most_prologue_values = 48;
  Repeater repeater(nests, graph);
  // From the end, so that a nest's readers are still those that were counted.
  for (size_t position = nests.size(); position-- > 0;) {
    const Nest& nest = nests[position];
    if (nest.kind == Nest::Kind::reduction && nest.axes.size() == 1 && !nest.axes[0].is_outer() &&
        nest.axes[0].extent.range().high <= static_cast<long double>(chip.capacity) &&
        nest.values().size() <= most_prologue_values)
      repeater.offer(position);
  }
  std::erase_if(nests, [](const Nest& nest) {
    return nest.kind == Nest::Kind::reduction && nest.stores.empty();
  });
}

}  // namespace precast::compiler

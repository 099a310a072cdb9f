#include "compiler/schedule/row_readers.hpp"

#include "compiler/schedule/fuse.hpp"

namespace precast::compiler {
namespace {

constexpr size_t most_rows_together = 4;
constexpr size_t most_reader_stores = 4;

Values loads_of(const Nest& nest, size_t storage) {
  Values loads = nest.values();
  std::erase_if(loads, [&](const Value* value) {
    return value->kind != Value::Kind::load || value->storage != storage;
  });
  return loads;
}

// Returns the nest with half as many iterations, each of which also does that of the other half.
Nest with_both_halves(const Nest& nest, size_t axis) {
  Nest both = nest;
  both.axes[axis].extent = quotient(nest.axes[axis].extent, 2);
  both.stores.clear();
  for (const Index& start : {Index(0), both.axes[axis].extent}) {
    Indices variables;
    for (size_t each = 0; each < nest.axes.size(); ++each) variables.push_back(both.variable(each));
    variables[axis] = variables[axis] + start;
    Nest half = nest;
    Rewriter rewriter(variables);
    half.rewrite(rewriter);
    both.stores.insert(both.stores.end(), half.stores.begin(), half.stores.end());
  }
  return both;
}

// Returns how many elements of the storage the nest loads, if each load can become a reduction.
std::optional<int64_t> count_loads(const Nest& nest, const Store& stored) {
  const Values loads = loads_of(nest, stored.storage);
  const auto is_plain = [&](const Value* load) {
    return inputs_of(*load).empty() && load->type == stored.value->type;
  };
  if (loads.size() > most_rows_together || !std::ranges::all_of(loads, is_plain))
    return std::nullopt;
  return (nest.extent_of(Role::row) * std::ssize(loads)).constant();
}

// Returns the form of a reader that loads the fewest elements, and adds their number to `total`.
Nest best_form(const Nest& reader, const Store& stored, int64_t& total) {
  std::vector<Nest> forms{reader};
  for (size_t axis = 0; axis < reader.axes.size(); ++axis) {
    const int64_t extent = reader.axes[axis].extent.constant().value_or(0);
    if (reader.kind == Nest::Kind::pointwise && extent > 2 && extent % 2 == 0)
      forms.push_back(with_both_halves(reader, axis));
  }
  const auto count_of = [&](const Nest& form) {
    return count_loads(form, stored).value_or(INT32_MAX);
  };
  const auto best = std::ranges::min_element(forms, {}, count_of);
  total += count_of(*best);
  return *best;
}

// Whether the store has one result for each row, from reductions that no other store uses.
bool stands_alone(const Nest& nest, const Store& store, size_t row_axis) {
  if (store.index != nest.variable(row_axis) || store.guard != nullptr || !store.update.empty())
    return false;
  Nest others = nest;
  std::erase_if(others.stores, [&](const Store& each) { return each.storage == store.storage; });
  const Values used = others.values();
  Values own = all_values({store.value});
  std::erase_if(own, [](const Value* value) { return value->kind != Value::Kind::combine; });
  return !own.empty() && others.stores.size() + 1 == nest.stores.size() &&
         std::ranges::none_of(own, [&](const Value* value) { return contains(used, value); });
}

class RowMover {
 public:
  RowMover(std::vector<Nest>& nests, const Graph& graph)
      : nests_(nests), graph_(graph), uses_(nests, graph), has_rows_(nests.size()) {}

  void offer(size_t position) {
    const Nest& nest = nests_[position];
    if (nest.kind != Nest::Kind::reduction || nest.axes.size() != 2 || has_rows_[position] ||
        nest.axes[0].is_outer() == nest.axes[1].is_outer())
      return;
    const size_t row_axis = nest.axes[0].is_outer() ? 0 : 1;
    const int64_t rows = nest.axes[row_axis].extent.constant().value_or(INT32_MAX);
    for (const Store& store : nest.stores) {
      if (rows < INT32_MAX && can_move(position, store) && stands_alone(nest, store, row_axis))
        move(nest, store, row_axis, rows);
    }
  }

 private:
  [[nodiscard]] bool can_move(size_t position, const Store& store) const {
    const Nest& nest = nests_[position];
    const std::vector<size_t>& readers = uses_.readers[store.storage];
    const auto can_take_rows = [&](size_t other) {
      const Nest& reader = nests_[other];
      if (has_rows_[other]) return reader.extent_of(Role::reduced) == nest.extent_of(Role::reduced);
      return reader.kind == Nest::Kind::pointwise && reader.stores.size() <= most_reader_stores &&
             std::ranges::count(reader.stores, "add", &Store::update) == 0;
    };
    return !graph_.storages[store.storage].is_visible && uses_.writers[store.storage].size() == 1 &&
           !readers.empty() && readers[0] > position &&
           std::ranges::all_of(readers, can_take_rows) &&
           !uses_.is_any_written(effects_of(nest, graph_).reads, position, readers.back());
  }

  void move(const Nest& source, const Store& store, size_t row_axis, int64_t rows) {
    int64_t total = 0;
    std::map<size_t, Nest> readers;
    for (const size_t other : uses_.readers[store.storage])
      readers[other] = best_form(nests_[other], store, total);
    if (total > rows) return;
    for (auto& [other, reader] : readers) {
      if (!has_rows_[other]) reader.axes.push_back(source.axes[1 - row_axis]);
      Indices variables(2, reader.variable(reader.axes.size() - 1));
      Rewriter computed({}, [&](const Value* load) {
        variables[row_axis] = load->index;
        return load->storage == store.storage ? Rewriter(variables)(store.value) : load;
      });
      reader.rewrite(computed);
      reader.kind = Nest::Kind::reduction;
      reader.lead = source.lead;
      reader.add_nodes(source.nodes);
      nests_[other] = std::move(reader);
      has_rows_[other] = true;
    }
  }

  std::vector<Nest>& nests_;
  const Graph& graph_;
  StorageUses uses_;
  std::vector<bool> has_rows_;  // by nest: it was pointwise, and now has the reduced axis last
};

}  // namespace

void reduce_in_readers(std::vector<Nest>& nests, const Graph& graph) {
  RowMover mover(nests, graph);
  // From the end, so that a nest's readers are still those that were counted.
  for (size_t position = nests.size(); position-- > 0;) mover.offer(position);
  remove_dead_stores(nests, graph);
}

}  // namespace precast::compiler

#include "compiler/schedule/inlining.hpp"

#include "compiler/loops/functions.hpp"
#include "compiler/loops/lower.hpp"

namespace precast::compiler {
namespace {

// Larger bodies are stored, which also keeps the time for a long chain linear.
constexpr size_t most_values = 96;
// Each reshape or roll may nest the index before it twice, so an index could grow exponentially.
constexpr size_t most_atoms = 40;
// The cost, in additions, up to which computing a value twice is cheaper than storing it.
constexpr int most_repeated_cost = 12;
constexpr int most_prologue_cost = 2;
// With more rows, so many tiles would unpack the same weights that it is cheaper to store them.
constexpr int64_t most_rows_to_unpack = 256;
// A reader is sparse if it needs at most one in so many of a tensor's elements.
constexpr int64_t sparse_ratio = 16;

// A pointwise nest that has set a whole storage.
struct Producer {
  size_t nest = 0;
  size_t size = 0;  // the number of values
  int cost = 0;
  std::vector<size_t> loads{};  // the storage of each
  bool has_guards = false;
  // It reads the result of a product or a reduction, and can be fused into that kernel.
  bool follows_product = false;
  bool follows_reduction = false;
  bool gathers = false;          // it picks a few elements of a large tensor
  bool narrows_product = false;  // it rounds a product's fp32 sums back to 16 bits
};

int64_t iterations_of(const Nest& nest) {
  Index count = 1;
  for (const Axis& axis : nest.axes) count = count * axis.extent;
  return count.typical();
}

class Inliner {
 public:
  explicit Inliner(Graph& graph)
      : graph_(graph),
        reader_counts_(graph.storages.size()),
        last_writers_(graph.storages.size()),
        producers_(graph.storages.size()) {
    for (const Node& node : graph.nodes) {
      for (const size_t storage : node.reads()) ++reader_counts_[storage];
    }
  }

  std::vector<Nest> run() {
    for (size_t position = 0; position < graph_.nodes.size(); ++position) {
      Nest nest = lower(graph_, position);
      Rewriter rewriter({}, [&](const Value* load) { return inlined(load, nest); });
      nest.rewrite(rewriter);
      nests_.push_back(std::move(nest));
      note_writes(position);
    }
    return std::move(nests_);
  }

 private:
  void note_writes(size_t position) {
    const Node& node = graph_.nodes[position];
    for (const size_t storage : node.writes()) {
      last_writers_[storage] = position;
      producers_[storage].reset();
    }
    if (nests_[position].kind != Nest::Kind::pointwise || !graph_.writes_whole(node)) return;
    const Values values = nests_[position].values();
    Producer producer{position, values.size()};
    for (const Value* value : values) {
      size_t atoms = 0;
      value->index.for_each_atom(
          [&](const Atom& atom) { atoms += atom.kind == Atom::Kind::size ? 0 : 1; });
      if (atoms > most_atoms) return;
      if (value->kind == Value::Kind::call) producer.cost += find_function(value->function)->cost;
      if (value->kind != Value::Kind::load) continue;
      producer.loads.push_back(value->storage);
      producer.gathers |= !values_in(value->index).empty() &&
                          graph_.storages[value->storage].elements.typical() / sparse_ratio >=
                              iterations_of(nests_[position]);
      producer.has_guards |= !value->operands.empty();
      if (const std::optional<size_t> writer = last_writers_[value->storage]) {
        producer.follows_product |= nests_[*writer].is_product();
        producer.narrows_product |= nests_[*writer].is_product() &&
                                    graph_.nodes[*writer].type()->bytes < value->type->bytes &&
                                    node.result.type->bytes < value->type->bytes;
        producer.follows_reduction |= nests_[*writer].kind == Nest::Kind::reduction;
      }
    }
    producers_[node.result.storage] = std::move(producer);
  }

  // Whether the producer makes the right operand of a matmul from half as many bytes or fewer, as
  // it does from quantised weights and their scales.
  [[nodiscard]] bool unpacks(const Producer& producer, size_t storage, const Node& matmul) const {
    const auto bytes_of = [&](size_t each) {
      return (graph_.storages[each].elements * graph_.storages[each].type->bytes).typical();
    };
    int64_t packed = 0;
    for (const size_t source : producer.loads) packed += bytes_of(source);
    return matmul.view(1).storage == storage && 2 * packed <= bytes_of(storage) &&
           producer.loads.size() <= 3 && producer.cost <= 2 * most_repeated_cost &&
           product_sizes(matmul).rows.typical() <= most_rows_to_unpack;
  }

  // Each block of the product reads an operand again, and only a plain load is pipelined well.
  [[nodiscard]] bool suits_a_product(const Producer& producer, const Value& load,
                                     const Nest& reader, bool is_shared) const {
    const size_t loads = producer.loads.size();
    const Node& node = graph_.nodes[reader.lead];
    const bool is_bias = node.operands.size() == 5 && node.view(4).storage == load.storage;
    if (is_bias) return loads <= 2 && producer.cost <= most_repeated_cost;
    if (producer.has_guards || is_shared || producer.follows_product || producer.follows_reduction)
      return false;
    if (reader.kind != Nest::Kind::matmul) return loads <= 1 && producer.cost == 0;
    if (graph_.storages[load.storage].is_unpacked && node.view(1).storage == load.storage &&
        product_sizes(node).rows.typical() > most_rows_to_unpack)
      return false;
    return (loads <= 1 && producer.cost <= most_prologue_cost) ||
           unpacks(producer, load.storage, node);
  }

  // Whether a reader needs few elements of a value that was made from one large tensor and the
  // results of reductions, as a loss does. The value's other readers can then keep it in registers.
  [[nodiscard]] bool is_sampled(size_t storage, const Nest& reader) const {
    const std::optional<Producer>& producer = producers_[storage];
    if (!producer || !producer->follows_reduction || graph_.storages[storage].is_visible)
      return false;
    const int64_t few = graph_.storages[storage].elements.typical() / sparse_ratio;
    const auto is_large = [&](size_t each) {
      return graph_.storages[each].elements.typical() > few;
    };
    return iterations_of(reader) <= few && std::ranges::count_if(producer->loads, is_large) == 1;
  }

  [[nodiscard]] bool is_worth_it(const Producer& producer, const Value& load,
                                 const Nest& reader) const {
    const Storage& storage = graph_.storages[load.storage];
    if (producer.size > most_values || storage.must_be_stored || producer.narrows_product)
      return false;
    const size_t loads = producer.loads.size();
    const bool is_shared = reader_counts_[load.storage] > 1 || storage.is_visible;
    if (reader.is_product()) return suits_a_product(producer, load, reader, is_shared);
    // Each thread block of a product with a vector would compute that whole vector again.
    if (storage.is_vector_operand && producer.follows_reduction && producer.cost > 0) return false;
    // The kernel that has just read each row picks its element sooner than one block that sums all.
    if (producer.gathers && producer.follows_reduction && reader.kind == Nest::Kind::reduction)
      return false;
    // A product stores its result in the narrow type, and each reader widens that for itself.
    if (const Node& node = graph_.nodes[reader.lead];
        producer.follows_product && node.name() == "cast" &&
        node.result.type->bytes > load.type->bytes && reader_counts_[node.result.storage] > 1)
      return false;
    if (loads == 0 && producer.cost <= 4 * most_repeated_cost) return true;
    const bool is_cheap = producer.cost <= most_repeated_cost;
    // Two narrow elements of one tensor are no more bytes than the wide value made from them.
    const bool widens = loads == 2 && producer.loads[0] == producer.loads[1] &&
                        graph_.storages[producer.loads[0]].type->bytes < load.type->bytes;
    if (is_shared) {
      return (is_cheap && (loads <= 1 || widens) && !producer.follows_product) ||
             is_sampled(load.storage, reader);
    }
    const bool is_repeated =
        iterations_of(reader) > storage.elements.typical() || reader.kind == Nest::Kind::sort;
    return !is_repeated || (is_cheap && loads <= 4);
  }

  const Value* inlined(const Value* load, Nest& reader) {
    const std::optional<Producer>& producer = producers_[load->storage];
    if (!producer || !is_worth_it(*producer, *load, reader)) return load;
    const Nest& nest = nests_[producer->nest];
    const View& stored = graph_.nodes[producer->nest].result;
    const auto has_changed = [&](size_t storage) {
      return last_writers_[storage] >= producer->nest;
    };
    if (!has_same_bits(stored.type, load->type) ||
        std::ranges::any_of(producer->loads, has_changed))
      return load;

    const Value* guard = load->operands.empty() ? nullptr : load->operands[0];
    const Node& node = graph_.nodes[reader.lead];
    const bool is_sparse = is_sampled(load->storage, reader);
    bool is_race = false;
    Rewriter rewriter(variables_at(stored, load->index), [&](const Value* inner) {
      // A nest may read what it overwrites only at the very element that it writes.
      is_race |= inner->storage == node.result.storage &&
                 (reader.kind != Nest::Kind::pointwise || !reader.stores[0].update.empty() ||
                  inner->type != node.result.type || inner->index != reader.stores[0].index);
      Value guarded = *inner;
      // A row's result is there for any gathered position, and only an unguarded load can fuse.
      const bool is_of_row = is_sparse && values_in(inner->index).empty();
      if (guard != nullptr && !is_of_row)
        guarded.operands = {
            inner->operands.empty() ? guard : call_value("and", {guard, inner->operands[0]})};
      const Value* own = make_value(std::move(guarded));
      return is_sampled(own->storage, reader) ? inlined(own, reader) : own;
    });
    const Value* value = rewriter(nest.stores[0].value);
    if (is_race) return load;
    reader.add_nodes(nest.nodes);
    return make_value({.kind = Value::Kind::bitcast, .type = load->type, .operands = {value}});
  }

  // Whether a view of the one type as the other is a bitcast. A bool has one bit in a register.
  static bool has_same_bits(const DataType* a, const DataType* b) {
    return a == b || (a->bytes == b->bytes && a != data_type("i1") && b != data_type("i1"));
  }

  // Returns the loop variables with which a dense view's nest writes the element at `position`.
  static Indices variables_at(const View& view, const Index& position) {
    const std::vector<size_t> order = view.memory_order();
    Indices extents;
    for (const size_t axis : order) extents.push_back(view.sizes[axis]);
    const Indices coordinates = split_position(position, extents);
    // The nest has a loop for each of those axes, in the view's own order.
    Indices variables(order.size());
    for (size_t i = 0; i < order.size(); ++i) {
      const auto loop = std::ranges::count_if(order, [&](size_t axis) { return axis < order[i]; });
      variables[static_cast<size_t>(loop)] = coordinates[i];
    }
    return variables;
  }

  Graph& graph_;
  std::vector<Nest> nests_;
  // These three are by storage.
  std::vector<size_t> reader_counts_;
  std::vector<std::optional<size_t>> last_writers_;
  std::vector<std::optional<Producer>> producers_;
};

}  // namespace

std::vector<Nest> lower_and_inline(Graph& graph) { return Inliner(graph).run(); }

}  // namespace precast::compiler

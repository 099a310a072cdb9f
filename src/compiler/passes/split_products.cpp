#include "compiler/loops/value.hpp"
#include "compiler/passes/builder.hpp"
#include "compiler/passes/definitions.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {
namespace {

namespace graph = messages::graph;

View multiply(Builder& builder, const View& left, const View& right, const DataType* type) {
  Indices sizes = left.sizes;
  sizes.back() = right.sizes.back();
  View result = builder.allocate(type, sizes, {});
  builder.emit(graph::Matmul{sizes.size() - 2}, result, {left, right});
  return result;
}

void attend_in_chunks(const Node& node, int64_t length, Builder& builder) {
  const DataType* wide = data_type("fp32");
  const size_t axis = node.result.sizes.size() - 2;
  const Index count = count_blocks(node.view(1).sizes[axis], length);
  const auto repeated = [&](const View& view) {
    return view.with_new_axis(axis).narrowed(axis, count);
  };
  std::vector<Operand> operands = node.operands;
  for (Operand& operand : operands) {
    if (View* view = std::get_if<View>(&operand)) *view = repeated(*view);
  }
  // The room after each row keeps the rows aligned.
  const Index& width = node.result.sizes.back();
  const View parts =
      builder.allocate(wide, repeated(node.result).narrowed(axis + 2, width + 4).sizes, {})
          .narrowed(axis + 2, width);
  graph::Attention chunked = *node.as<graph::Attention>();
  const bool allows_no_keys = !std::exchange(chunked.is_plain_softmax, false);
  chunked.key_chunk = length;
  builder.emit(chunked, parts, operands);

  // These are repeated for each element of a row, so that all reductions share one kernel.
  const auto after_row = [&](int64_t position) {
    View view = parts;
    view.offset = width + position;
    view.strides.back() = 0;
    return view;
  };
  const auto apply = [&](const std::string& function, std::vector<Operand> given) {
    return builder.apply(function, wide, std::move(given));
  };
  const Number zero = number_of(0.0, wide);
  const View peak = builder.reduce({"amax", {axis}, false}, after_row(0), wide);
  const View shift = apply("where", {apply("eq", {peak, number_of(-infinity, wide)}), zero, peak});
  const View weights =
      apply("mul", {apply("exp", {apply("sub", {after_row(0), shift})}), after_row(1)});
  View mass = builder.reduce({"sum", {axis}}, weights, wide);
  if (allows_no_keys)
    mass = apply("where", {apply("eq", {mass, zero}), number_of(1.0, wide), mass});
  const View total = builder.reduce({"sum", {axis}}, apply("mul", {parts, weights}), wide);
  builder.copy(node.result.with_new_axis(axis), apply("div", {total, mass}));
}

// The views get the axes [batch..., M, K, N].
void multiply_as_a_reduction(const Node& node, Builder& builder) {
  const size_t depth = node.result.sizes.size() - 1;
  const View terms =
      builder.apply("mul", register_type(node.type()),
                    {node.view(0).with_new_axis(depth + 1), node.view(1).with_new_axis(depth - 1)});
  builder.emit(graph::Reduce{"sum", {depth}}, node.result.with_new_axis(depth), {terms});
}

// Adding 0 gives a zero the sign that a sum has.
void multiply_without_a_sum(const Node& node, Builder& builder) {
  const DataType* type = data_type("fp32");
  const View terms = builder.apply("mul", type, {node.view(0), node.view(1)});
  builder.copy(node.result, builder.apply("add", type, {terms, number_of(0.0, type)}));
}

void multiply_in_parts(const Node& node, int64_t parts, const Index& length, Builder& builder) {
  const size_t rows = node.result.sizes.size() - 2;
  View left = node.view(0).split(rows + 1, parts, length);
  std::swap(left.sizes[rows], left.sizes[rows + 1]);
  std::swap(left.strides[rows], left.strides[rows + 1]);
  const View partial =
      multiply(builder, left, node.view(1).split(rows, parts, length), data_type("fp32"));
  builder.emit(graph::Reduce{"sum", {rows}}, node.result.with_new_axis(rows), {partial});
}

bool is_skinny(const Node& product, const Chip& chip) {
  return product_sizes(product).rows.typical() <= 32 && !pads_its_rows(product, chip);
}

int64_t tiles_of(const Node& product, const Graph& graph, const Chip& chip) {
  if (unpacks_for_few_rows(product, graph)) return product_sizes(product).typical_tiles(64, 64);
  return product_sizes(product).typical_tiles(is_skinny(product, chip) ? 16 : 64, 32);
}

// Returns the most parts that a product's sum should have. `joined_tiles` counts the tiles of all
// the products that share its launch.
int64_t most_parts(const Node& product, int64_t joined_tiles, const Graph& graph,
                   const Chip& chip) {
  const ProductSizes sizes = product_sizes(product);
  if (sizes.depth.typical() < chip.part(4)) return 1;
  const int64_t most = sizes.depth.typical() / chip.part(16);
  // One block unpacks while the others on its multiprocessor load or multiply.
  if (unpacks_for_few_rows(product, graph)) return std::min(3 * chip.sm_count / joined_tiles, most);
  if (joined_tiles >= chip.sm_count * 7 / 10) return 1;
  const int64_t tiles =
      is_skinny(product, chip) ? tiles_of(product, graph, chip) : sizes.typical_tiles(64, 64);
  return std::min(4 * chip.sm_count / tiles, most);
}

void mark_unpacked_storages(Graph& graph) {
  // By storage, the size of the largest tensor of bytes that it is computed from.
  std::vector<int64_t> packed;
  for (const Storage& storage : graph.storages) {
    const bool is_bytes =
        storage.type != nullptr && storage.type->is_integer() && storage.type->bytes == 1;
    packed.push_back(is_bytes ? storage.elements.typical() : 0);
  }
  for (const Node& node : graph.nodes) {
    if (node.as<graph::Pointwise>() == nullptr) continue;
    int64_t& own = packed[node.result.storage];
    for (const size_t source : node.reads()) own = std::max(own, packed[source]);
    Storage& result = graph.storages[node.result.storage];
    result.is_unpacked =
        node.result.type->bytes == 2 && own > 0 && 2 * own >= result.elements.typical();
  }
}

// Every thread block reads the whole vector, so it is stored before any cast that widens it.
void mark_vector_operands(Graph& graph) {
  const Definitions definitions(graph);
  for (const Node& node : graph.nodes) {
    if (node.as<graph::Matmul>() == nullptr || register_type(node.type()) != data_type("fp32"))
      continue;
    const ProductSizes sizes = product_sizes(node);
    if ((sizes.rows == 1) == (sizes.columns == 1) || sizes.depth == 1) continue;
    const View* vector = &node.view(sizes.rows == 1 ? 0 : 1);
    const Node* cast = definitions.find(*vector, "cast");
    const View* source = cast != nullptr ? std::get_if<View>(cast->operands.data()) : nullptr;
    if (source != nullptr && source->type->bytes < vector->type->bytes) vector = source;
    graph.storages[vector->storage].is_vector_operand = true;
  }
}

}  // namespace

bool pads_its_rows(const Node& product, const Chip& chip) {
  const auto [batches, rows, columns, depth] = product_sizes(product);
  return product.as<graph::Matmul>() != nullptr && product.type()->bytes == 2 &&
         rows.typical() > 16 && rows.typical() <= 32 &&
         (batches * columns * depth).typical() >= chip.capacity * chip.capacity / 8;
}

bool unpacks_for_few_rows(const Node& product, const Graph& graph) {
  const int64_t rows = product_sizes(product).rows.typical();
  return product.as<graph::Matmul>() != nullptr &&
         graph.storages[product.view(1).storage].is_unpacked && rows > 16 && rows <= 64;
}

void split_attention(Graph& graph, const Chip& chip) {
  replace_nodes(graph, [&](const Node& node, Builder& builder) {
    const auto* attention = node.as<graph::Attention>();
    if (attention == nullptr || attention->is_causal) return false;
    const Indices& sizes = node.result.sizes;
    const size_t rank = sizes.size() - 2;
    int64_t blocks = 1;
    for (size_t axis = 0; axis < rank; ++axis)
      blocks *= shares_keys_along(node, axis) ? 1 : sizes[axis].typical();
    const int64_t keys = node.view(1).sizes[rank].typical();
    if (sizes[rank].range().high > few_queries || blocks > chip.sm_count || keys < chip.part(8))
      return false;
    // Two blocks on each multiprocessor keep the memory busy.
    const int64_t unit = chip.part(64);
    const int64_t steps = (keys + unit - 1) / unit;
    const int64_t chunks = 2 * chip.sm_count / blocks;
    attend_in_chunks(node, std::max<int64_t>((steps + chunks - 1) / chunks, 2) * unit, builder);
    return true;
  });
}

void split_products(Graph& graph, const Chip& chip) {
  mark_unpacked_storages(graph);
  mark_vector_operands(graph);
  // Products that read the same left operand can fill the chip together, in one launch.
  std::map<std::pair<size_t, uint64_t>, int64_t> joined_tiles;
  const auto key_of = [](const Node& node) {
    return std::pair{node.view(0).storage, node.view(0).offset.hash()};
  };
  for (const Node& node : graph.nodes) {
    if (node.as<graph::Matmul>() != nullptr)
      joined_tiles[key_of(node)] += tiles_of(node, graph, chip);
  }
  replace_nodes(graph, [&](const Node& node, Builder& builder) {
    if (node.as<graph::Matmul>() == nullptr || register_type(node.type()) != data_type("fp32"))
      return false;
    const ProductSizes sizes = product_sizes(node);
    const Index& depth = sizes.depth;
    if (depth == 1) {
      multiply_without_a_sum(node, builder);
      return true;
    }
    if (sizes.rows == 1 || sizes.columns == 1) {
      multiply_as_a_reduction(node, builder);
      return true;
    }
    const int64_t tiles = std::max<int64_t>(joined_tiles[key_of(node)], 1);
    for (int64_t parts = most_parts(node, tiles, graph, chip); parts > 1; --parts) {
      if (const std::optional<Index> blocks = divide_exactly(depth, parts * chip.part(128))) {
        multiply_in_parts(node, parts, *blocks * chip.part(128), builder);
        return true;
      }
    }
    return false;
  });
}

}  // namespace precast::compiler

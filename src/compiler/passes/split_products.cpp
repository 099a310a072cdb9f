#include "compiler/loops/value.hpp"
#include "compiler/passes/builder.hpp"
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

void attend_in_steps(const Node& node, Builder& builder) {
  const DataType* wide = data_type("fp32");
  const Axes keys{node.result.sizes.size() - 1};
  const Number zero = number_of(0.0, wide);
  View scores = multiply(builder, node.view(0), node.view(1).transposed(), wide);
  scores = builder.apply("mul", wide, {scores, node.operands[3]});
  if (node.operands.size() > 4) scores = builder.apply("add", wide, {scores, node.operands[4]});
  // As in the attention kernel, a query that may see no key gives zeros.
  const View peak = builder.reduce({"amax", keys, false}, scores, wide);
  const View sees_none = builder.apply("eq", wide, {peak, number_of(-infinity, wide)});
  const View shift = builder.apply("where", wide, {sees_none, zero, peak});
  const View weights = builder.apply("exp", wide, {builder.apply("sub", wide, {scores, shift})});
  const View mass = builder.reduce({"sum", keys}, weights, wide);
  const View is_empty = builder.apply("eq", wide, {mass, zero});
  const View total =
      multiply(builder, builder.apply("copy", node.type(), {weights}), node.view(2), wide);
  const View divisor = builder.apply("where", wide, {is_empty, number_of(1.0, wide), mass});
  builder.copy(node.result, builder.apply("div", wide, {total, divisor}));
}

// The views get the axes [batch..., M, K, N].
void multiply_as_a_reduction(const Node& node, Builder& builder) {
  const size_t depth = node.result.sizes.size() - 1;
  const View terms =
      builder.apply("mul", register_type(node.type()),
                    {node.view(0).with_new_axis(depth + 1), node.view(1).with_new_axis(depth - 1)});
  builder.emit(graph::Reduce{"sum", {depth}}, node.result.with_new_axis(depth), {terms});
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

}  // namespace

void split_attention(Graph& graph, const Chip& chip) {
  replace_nodes(graph, [&](const Node& node, Builder& builder) {
    const auto* attention = node.as<graph::Attention>();
    if (attention == nullptr || attention->is_causal) return false;
    const Indices& sizes = node.result.sizes;
    const Index& queries = sizes[sizes.size() - 2];
    const int64_t blocks = product({sizes.begin(), sizes.end() - 2}).typical();
    const int64_t keys = node.view(1).sizes[sizes.size() - 2].typical();
    if (queries.range().high > few_queries || blocks >= 2 * chip.sm_count || keys < chip.part(4))
      return false;
    attend_in_steps(node, builder);
    return true;
  });
}

void split_products(Graph& graph, const Chip& chip) {
  replace_nodes(graph, [&](const Node& node, Builder& builder) {
    if (node.as<graph::Matmul>() == nullptr || register_type(node.type()) != data_type("fp32"))
      return false;
    const ProductSizes sizes = product_sizes(node);
    const Index& depth = sizes.depth;
    if (sizes.rows == 1 || sizes.columns == 1) {
      multiply_as_a_reduction(node, builder);
      return true;
    }
    const int64_t tiles =
        sizes.rows.typical() <= 32 ? sizes.typical_tiles(16, 32) : sizes.typical_tiles(64, 64);
    if (tiles >= chip.sm_count * 7 / 10 || depth.typical() < chip.part(4)) return false;
    for (int64_t parts = std::min(4 * chip.sm_count / tiles, depth.typical() / chip.part(16));
         parts > 1; --parts) {
      if (const std::optional<Index> blocks = divide_exactly(depth, parts * chip.part(128))) {
        multiply_in_parts(node, parts, *blocks * chip.part(128), builder);
        return true;
      }
    }
    return false;
  });
}

}  // namespace precast::compiler

#include "compiler/schedule/deciding_size.hpp"

#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {
namespace {

namespace graph = messages::graph;

// A range that ends just above a limit is not worth a variant of its own.
constexpr int64_t least_spread = 4;

struct Dependence {
  Index size{};
  std::vector<int64_t> limits{};
  Index work{};
};

Dependence dependence_of(const Node& node) {
  if (node.as<graph::Matmul>() != nullptr || node.as<graph::Convolution>() != nullptr) {
    const auto [batches, rows, columns, depth] = product_sizes(node);
    return {rows, {16, 256}, batches * rows * columns * depth};
  }
  if (node.as<graph::Attention>() != nullptr) {
    const size_t axis = node.result.sizes.size() - 2;
    const Index& queries = node.result.sizes[axis];
    const Index& keys = node.view(1).sizes[axis];
    const Index work = product(node.result.sizes) * keys;
    return queries.range().high > few_queries ? Dependence{queries, {few_queries}, work}
                                              : Dependence{keys, {1024}, work};
  }
  if (const auto* reduce = node.as<graph::Reduce>())
    return {product(node.view(0).with_axes(reduce->axes).sizes),
            {1024, 16384},
            product(node.view(0).sizes)};
  return {};
}

}  // namespace

DecidingSize deciding_size(const Graph& graph) {
  DecidingSize found;
  int64_t most_work = 0;
  for (const Node& node : graph.nodes) {
    Dependence each = dependence_of(node);
    const Interval range = each.size.range();
    std::erase_if(each.limits, [&](int64_t limit) {
      return range.low > limit || range.high < limit * least_spread;
    });
    if (each.limits.empty() || each.work.typical() <= most_work) continue;
    most_work = each.work.typical();
    found = {each.size.formula(), std::move(each.limits)};
  }
  return found;
}

}  // namespace precast::compiler

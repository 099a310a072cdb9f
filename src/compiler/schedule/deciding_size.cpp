#include "compiler/schedule/deciding_size.hpp"

#include <set>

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
    // With a large matrix, the time of up to 64 rows is that of reading the matrix.
    const bool is_large = (columns * depth).typical() >= int64_t{1} << 22;
    return {rows, is_large ? std::vector<int64_t>{16, 64, 256} : std::vector<int64_t>{16, 256},
            batches * rows * columns * depth};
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
  long double most_work = 0;
  std::map<uint64_t, long double> work_by_size;
  std::map<uint64_t, std::set<int64_t>> limits_by_size;
  for (const Node& node : graph.nodes) {
    Dependence each = dependence_of(node);
    const Interval range = each.size.range();
    std::erase_if(each.limits, [&](int64_t limit) {
      return range.low > limit || range.high < limit * least_spread;
    });
    if (each.limits.empty()) continue;
    const long double work = work_by_size[each.size.hash()] +=
        static_cast<long double>(each.work.typical());
    std::set<int64_t>& limits = limits_by_size[each.size.hash()];
    limits.insert(each.limits.begin(), each.limits.end());
    if (work < most_work) continue;
    most_work = work;
    found = {each.size.formula(), {limits.begin(), limits.end()}};
  }
  return found;
}

}  // namespace precast::compiler

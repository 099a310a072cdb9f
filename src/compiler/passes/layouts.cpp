#include <numeric>

#include "compiler/loops/lower.hpp"
#include "compiler/passes/builder.hpp"
#include "compiler/passes/rewrites.hpp"

namespace precast::compiler {
namespace {

namespace graph = messages::graph;

constexpr int64_t vector_bytes = 16;

// Returns the same elements of a row-major storage [N, C, ...] once that is stored as [N, ..., C].
std::optional<View> with_channels_last(const View& view, const Indices& sizes) {
  const Index pixels = product({sizes.begin() + 2, sizes.end()});
  Indices loops;
  for (size_t axis = 0; axis < view.sizes.size(); ++axis)
    loops.push_back(Index::loop(axis, view.sizes[axis]));
  const Indices at = split_position(view.address(loops), {sizes[0], sizes[1], pixels});
  const Index address = (at[0] * pixels + at[2]) * sizes[1] + at[1];
  View result{view.storage, view.type, 0, view.sizes, Indices(loops.size())};
  result.offset = address.offset();
  for (const auto& [term, stride] : address.strides()) {
    if (term.atoms.size() != 1 || term.atoms[0]->kind != Atom::Kind::loop) return std::nullopt;
    result.strides[term.atoms[0]->axis] = stride;
  }
  return result;
}

// Returns the views of a node, by reference.
std::vector<View*> views_of(Node& node) {
  std::vector<View*> views;
  if (!node.is_foreign()) views.push_back(&node.result);
  for (Operand& operand : node.operands) {
    if (View* view = std::get_if<View>(&operand)) views.push_back(view);
  }
  return views;
}

// Returns, for each storage, the least rank of an image that is computed from it, or else 0.
std::vector<size_t> ranks_of_images(const Graph& graph) {
  std::vector<size_t> ranks(graph.storages.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->is_foreign() || node->as<graph::Matmul>() != nullptr ||
        node->as<graph::Attention>() != nullptr)
      continue;
    if (kind_of(*node) == Nest::Kind::convolution) {
      ranks[node->view(0).storage] = node->view(0).sizes.size() - 1;
    } else if (const size_t rank = ranks[node->result.storage]; rank != 0) {
      const bool has_weights = node->as<graph::Convolution>() != nullptr;
      for (const size_t storage : has_weights ? std::vector{node->view(0).storage} : node->reads())
        ranks[storage] = rank;
    }
  }
  return ranks;
}

bool is_multiple(const Index& size, int64_t unit) { return divide_exactly(size, unit).has_value(); }

// Whether whole, aligned vectors can be read along this axis. A size that varies is taken to suit.
bool is_aligned_along(const View& view, size_t axis, int64_t unit) {
  const auto suits = [&](const Index& size) { return !size.constant() || is_multiple(size, unit); };
  return view.strides[axis] == 1 && suits(view.offset) && suits(view.sizes[axis]) &&
         std::ranges::all_of(view.memory_order(),
                             [&](size_t a) { return a == axis || suits(view.strides[a]); });
}

class OperandCopier {
 public:
  OperandCopier(Graph& graph, Builder& builder) : graph_(graph), builder_(builder) {}

  // The axis `summed` is filled up with zeros to `length`.
  View copy(const View& operand, const Axes& order, size_t summed, const Index& length) {
    View source = operand.without_repeats();
    source.sizes[summed] = operand.sizes[summed];
    const View target =
        builder_.allocate(source.type, source.narrowed(summed, length).sizes, order);
    graph_.storages[target.storage].name = graph_.storages[source.storage].name + "_packed";
    graph_.storages[target.storage].must_be_stored = true;
    if (length == source.sizes[summed]) {
      builder_.copy(target, source);
    } else {
      builder_.gather(target, source, summed, builder_.iota(length, summed, source.sizes.size()),
                      number_of(0.0, source.type));
    }
    return target.broadcast(operand.narrowed(summed, length).sizes);
  }

 private:
  Graph& graph_;
  Builder& builder_;
};

Index padded(const Index& length, int64_t unit) {
  return length.constant() ? count_blocks(length, unit) * unit : length;
}

// An image is [N, groups, channels, ...], and a weight is [groups, out, channels, ...].
std::pair<View, View> convolution_operands(const Node& node, const Graph& graph,
                                           OperandCopier& copier) {
  constexpr size_t channel = 2;
  View image = node.view(0);
  View weight = node.view(1);
  Axes window(image.sizes.size() - 3);
  std::iota(window.begin(), window.end(), 3);
  const auto order = [&](Axes axes, const Axes& innermost) {
    for (const Axes& more : {window, innermost}) axes.insert(axes.end(), more.begin(), more.end());
    return axes;
  };
  const bool has_window = product(weight.with_axes(window).sizes) != 1;
  if (kind_of(node) != Nest::Kind::convolution) {
    // Neighbouring threads of a depthwise convolution then have neighbouring groups.
    if (has_window && image.sizes[1] != 1 && image.strides[1] == 1 && weight.strides[0] != 1)
      weight = copier.copy(weight, order({}, {1, 0}), channel, weight.sizes[channel]);
    return {image, weight};
  }
  const Index& channels = image.sizes[channel];
  const int64_t unit = channels.typical() <= 4 ? 4 : vector_bytes / image.type->bytes;
  const Index length = padded(channels, unit);
  const bool is_read_once = !has_window && graph.storages[image.storage].is_parameter() &&
                            length == channels &&
                            is_multiple(product(image.with_axes(window).sizes), unit);
  if (channels == 1 || is_read_once) return {image, weight};
  if (!is_aligned_along(image, channel, unit))
    image = copier.copy(image, order({0}, {1, channel}), channel, length);
  if (!is_aligned_along(weight, channel, unit))
    weight = copier.copy(weight, order({0, 1}, {channel}), channel, length);
  return {image, weight};
}

std::pair<View, View> matmul_operands(const Node& node, const Chip& chip, OperandCopier& copier) {
  const ProductSizes sizes = product_sizes(node);
  const Index& depth = sizes.depth;
  const size_t last = node.result.sizes.size() - 1;
  const int64_t unit = vector_bytes / node.type()->bytes;
  const bool pads = padded(depth, unit) != depth &&
                    std::min(sizes.rows.typical(), sizes.columns.typical()) >= chip.part(32);
  const auto laid_out = [&](const View& view, size_t summed, size_t other, const Index& reads) {
    const bool is_direct = is_aligned_along(view, summed, unit);
    const bool is_aligned = is_direct || is_aligned_along(view, other, unit);
    // Tensor cores can transpose 16-bit elements as they read them, but not TF32.
    const bool is_slow =
        !is_direct && chip.uses_tf32 && view.type->bytes == 4 && reads.typical() >= chip.part(8);
    const bool is_worth_it = is_slow || (!is_aligned && reads.typical() >= chip.part(32));
    if (!pads && !(is_worth_it && padded(depth, unit) == depth)) return view;
    return copier.copy(view, {other, summed}, summed, padded(depth, unit));
  };
  View left = laid_out(node.view(0), last, last - 1, sizes.columns);
  return {std::move(left), laid_out(node.view(1), last - 1, last, sizes.rows)};
}

}  // namespace

void keep_channels_last(Graph& graph) {
  const std::vector<size_t> ranks = ranks_of_images(graph);
  std::vector<std::vector<View*>> views(graph.storages.size());
  std::vector<bool> is_fixed(graph.storages.size());
  for (Node& node : graph.nodes) {
    for (View* view : views_of(node)) {
      views[view->storage].push_back(view);
      if (node.has_users_template || view->type != graph.storages[view->storage].type)
        is_fixed[view->storage] = true;
    }
  }
  for (size_t index = 0; index < graph.storages.size(); ++index) {
    const Storage& storage = graph.storages[index];
    const Indices& sizes = storage.row_major_sizes;
    if (ranks[index] == 0 || sizes.size() < ranks[index] || storage.is_visible ||
        storage.is_foreign || is_fixed[index])
      continue;
    std::vector<View> moved;
    for (const View* view : views[index]) {
      if (std::optional<View> found = with_channels_last(*view, sizes))
        moved.push_back(std::move(*found));
    }
    if (moved.size() < views[index].size()) continue;
    for (size_t i = 0; i < moved.size(); ++i) *views[index][i] = moved[i];
  }
}

void lay_out_operands(Graph& graph, const Chip& chip) {
  replace_nodes(graph, [&](const Node& node, Builder& builder) {
    const bool is_convolution = node.as<graph::Convolution>() != nullptr;
    if (!is_convolution && kind_of(node) != Nest::Kind::matmul) return false;
    OperandCopier copier(graph, builder);
    const auto [left, right] = is_convolution ? convolution_operands(node, graph, copier)
                                              : matmul_operands(node, chip, copier);
    if (left == node.view(0) && right == node.view(1)) return false;
    builder.emit(node.operation().computation, node.result, {left, right});
    return true;
  });
}

}  // namespace precast::compiler

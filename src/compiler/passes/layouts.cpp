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
  OperandCopier(Graph& graph, Builder& builder, bool rounds_to_tf32)
      : graph_(graph), builder_(builder), rounds_to_tf32_(rounds_to_tf32) {}

  View rounded(const View& operand) {
    return builder_.apply("round_to_tf32", operand.type, {operand.without_repeats()})
        .broadcast(operand.sizes);
  }

  // The axis `summed` is filled up with zeros to `length`.
  View copy(const View& operand, const Axes& order, size_t summed, const Index& length) {
    View source = operand.without_repeats();
    source.sizes[summed] = operand.sizes[summed];
    const std::string name = graph_.storages[source.storage].name + "_packed";
    if (rounds_to_tf32_) source = builder_.apply("round_to_tf32", source.type, {source});
    const View target =
        builder_.allocate(source.type, source.narrowed(summed, length).sizes, order);
    graph_.storages[target.storage].name = name;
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
  bool rounds_to_tf32_;
};

Index padded(const Index& length, int64_t unit) {
  return length.constant() ? count_blocks(length, unit) * unit : length;
}

// An image is [N, groups, channels, ...], and a weight is [groups, out, channels, ...].
std::pair<View, View> convolution_operands(const Node& node, OperandCopier& copier) {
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
  const bool is_read_once = !has_window && length == channels && image.strides.back() == 1 &&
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
  const auto is_direct = [&](const View& view, size_t summed) {
    return is_aligned_along(view, summed, unit);
  };
  // Tensor cores can transpose 16-bit elements as they read them, but not TF32. One TF32 operand
  // can pass through registers instead, which is a little slower.
  const bool is_tf32 = chip.uses_tf32 && node.type()->bytes == 4;
  const bool needs_one_copy =
      is_tf32 && !is_direct(node.view(0), last) && !is_direct(node.view(1), last - 1);
  if (is_tf32 && node.as<graph::Matmul>()->rounds_to_nearest && padded(depth, unit) == depth) {
    return {copier.rounded(node.view(0)),
            copier.copy(node.view(1), {last, last - 1}, last - 1, depth)};
  }
  const auto laid_out = [&](const View& view, size_t summed, size_t other, const Index& reads) {
    const bool is_aligned = is_direct(view, summed) || is_direct(view, other);
    const bool is_read_most = summed == last ? sizes.columns.typical() > sizes.rows.typical()
                                             : sizes.rows.typical() >= sizes.columns.typical();
    const int64_t enough =
        !is_aligned || (needs_one_copy && is_read_most) ? chip.part(32) : chip.capacity;
    const bool is_worth_it =
        !is_direct(view, summed) && (is_tf32 || !is_aligned) && reads.typical() >= enough;
    if (!pads && !(is_worth_it && padded(depth, unit) == depth)) return view;
    return copier.copy(view, {other, summed}, summed, padded(depth, unit));
  };
  View left = laid_out(node.view(0), last, last - 1, sizes.columns);
  return {std::move(left), laid_out(node.view(1), last - 1, last, sizes.rows)};
}

// Only the left operand can pass through registers.
bool should_swap(const Node& node, const View& left, const View& right, const Chip& chip) {
  const size_t last = left.sizes.size() - 1;
  return chip.uses_tf32 && left.type->bytes == 4 && left.strides[last] == 1 &&
         right.strides[last - 1] != 1 && right.strides[last] == 1 &&
         product_sizes(node).rows.typical() >= chip.part(128);
}

// Returns, for each storage, whether a window over an image with its channels first computes it.
// Such a kernel could not both load and store neighbouring elements if the result had them last.
std::vector<bool> windows_over_planes(const Graph& graph) {
  std::vector<bool> has_planes;
  for (const Storage& storage : graph.storages) has_planes.push_back(storage.is_parameter());
  std::vector<bool> is_window(graph.storages.size());
  for (const Node& node : graph.nodes) {
    const Nest::Kind kind = kind_of(node);
    if (kind != Nest::Kind::pointwise && kind != Nest::Kind::reduction) continue;
    const size_t result = node.result.storage;
    const int64_t elements = graph.storages[result].elements.typical();
    for (const size_t read : node.reads()) {
      // A bias, a weight or a mean says nothing about the layout.
      if (!has_planes[read] || graph.storages[read].elements.typical() * 16 < elements ||
          (node.as<graph::Convolution>() != nullptr && read != node.view(0).storage))
        continue;
      has_planes[result] = true;
      if (is_window[read] || kind == Nest::Kind::reduction) is_window[result] = true;
    }
  }
  return is_window;
}

}  // namespace

void keep_channels_last(Graph& graph) {
  const std::vector<size_t> ranks = ranks_of_images(graph);
  std::vector<std::vector<View*>> views(graph.storages.size());
  std::vector<bool> is_fixed = windows_over_planes(graph);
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
    OperandCopier copier(graph, builder,
                         chip.uses_tf32 && node.type() == data_type("fp32") &&
                             kind_of(node) != Nest::Kind::reduction);
    const auto [left, right] =
        is_convolution ? convolution_operands(node, copier) : matmul_operands(node, chip, copier);
    if (!is_convolution && should_swap(node, left, right, chip)) {
      builder.emit(node.operation().computation, node.result.transposed(),
                   {right.transposed(), left.transposed()});
      return true;
    }
    if (left == node.view(0) && right == node.view(1)) return false;
    builder.emit(node.operation().computation, node.result, {left, right});
    return true;
  });
}

}  // namespace precast::compiler

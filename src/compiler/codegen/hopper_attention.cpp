// Writes a kernel that calls kernels/hopper_attention.py. That has no hooks, so it fuses with
// nothing.
#include <fmt/format.h>

#include "compiler/codegen/kernels.hpp"

namespace precast::compiler {
namespace {

constexpr size_t batch_rank = 3;
constexpr int64_t tile_rows = 128;

messages::templates::DescriptorParameter descriptor_of(const View& view, const View& result,
                                                       std::string name, int64_t rows) {
  // An axis of size 1 still needs a stride that is a multiple of 16 bytes.
  const Index unused = 16;
  Indices sizes;
  Indices strides;
  const size_t rank = view.sizes.size();
  for (size_t axis = 0; axis < rank; ++axis) {
    if (axis + 2 < rank && result.sizes[axis] == 1) continue;
    const bool is_unused = view.strides[axis] == 0 || view.sizes[axis] == 1;
    sizes.push_back(is_unused ? 1 : view.sizes[axis]);
    strides.push_back(is_unused ? unused : view.strides[axis]);
  }
  sizes.insert(sizes.begin(), batch_rank + 2 - sizes.size(), 1);
  strides.insert(strides.begin(), batch_rank + 2 - strides.size(), unused);
  return {view.storage,
          std::move(name),
          std::string(view.type->name),
          formula_texts(sizes),
          formula_texts(strides),
          {1, 1, 1, rows, view.sizes.back().typical() > 64 ? 128 : 64},
          view.offset.formula().text()};
}

}  // namespace

Kernel write_hopper_attention(const Node& node, const Graph& graph) {
  const auto& attention = *node.as<messages::graph::Attention>();
  const auto flag = [](bool value) { return value ? "True" : "False"; };
  const Indices& sizes = node.result.sizes;
  const Index tiles =
      product({sizes.begin(), sizes.end() - 2}) * count_blocks(sizes[sizes.size() - 2], tile_rows);
  return {.text = fmt::format(
              "@gluon.jit\ndef {0}({1}):\n"
              "    hopper_attention({1}, SCALE={2}, IS_CAUSAL={3}, ALLOWS_NO_KEYS={4})\n",
              name_placeholder, "q_desc, k_desc, v_desc, out_desc",
              std::get<Number>(node.operands.at(3)).formula.text(), flag(attention.is_causal),
              flag(!attention.is_plain_softmax)),
          .parameters = {descriptor_of(node.view(0), node.result, "q_desc", tile_rows / 2),
                         descriptor_of(node.view(1), node.result, "k_desc", tile_rows),
                         descriptor_of(node.view(2), node.result, "v_desc", tile_rows),
                         descriptor_of(node.result, node.result, "out_desc", tile_rows / 2)},
          .grid = persistent_grid(count_blocks(tiles, attention.is_causal ? 2 : 1), graph),
          .options = {{"num_warps", int64_t{4}}},
          .uses_dot = true};
}

}  // namespace precast::compiler

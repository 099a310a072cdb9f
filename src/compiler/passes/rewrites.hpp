// The passes that rewrite a graph for a GPU. They change its speed and the order of its sums, and
// nothing else. None uses atomics, so results are the same from run to run.
#pragma once

#include <bit>

#include "compiler/loops/lower.hpp"

namespace precast::compiler {

// The most thread blocks that share one row of a reduction.
inline constexpr int64_t most_row_parts = 64;

struct Chip {
  explicit Chip(const messages::templates::TileTarget& target)
      : sm_count(target.sm_count),
        capacity(
            static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(target.shared_bytes) / 16))),
        uses_tf32(target.has_tf32 && target.allows_tf32),
        shares_rows(target.has_tf32 && target.backend == "triton") {}

  // A part of the capacity. Every threshold is one, so a test can reach them with a tiny chip.
  [[nodiscard]] int64_t part(int64_t divisor) const {
    return std::max<int64_t>(capacity / divisor, 2);
  }

  // About the size of the L2 cache: 52 MB on an H100.
  [[nodiscard]] int64_t cache_bytes() const { return 48 * capacity * sm_count; }

  // Whether a row of this length is for several thread blocks. See schedule/shared_rows.hpp.
  [[nodiscard]] bool can_share(const Index& length) const {
    return shares_rows && length.typical() > 2 * capacity &&
           length.range().high <=
               static_cast<long double>(std::min(most_row_parts, capacity) * capacity);
  }

  int64_t sm_count;
  int64_t capacity;  // the elements that a thread block can hold at ease: 8,192 on an H100
  bool uses_tf32;
  bool shares_rows;
};

// Whether a matmul with 17 to 32 rows reads so large a matrix that it should use tiles of 64 rows.
bool pads_its_rows(const Node& product, const Chip& chip);

// Whether a matmul with 17 to 64 rows makes its right operand from quantised weights.
bool unpacks_for_few_rows(const Node& product, const Graph& graph);

// A product, a softmax and another product become one attention, which stores no scores.
void recognize_attention(Graph& graph);

// A GELU that is written out with tanh or erf becomes one operation, which rounds only once.
void recognize_gelu(Graph& graph);

// An attention with few queries and many keys first attends to chunks of them, to fill the chip.
void split_attention(Graph& graph, const Chip& chip);

// Stores the temporaries between convolutions with their channels last.
void keep_channels_last(Graph& graph);

// Tensor cores read 16 aligned bytes at a time, along the axis that a product sums over. An operand
// with another layout is copied if it is read often enough. The copy fuses with its producer.
void lay_out_operands(Graph& graph, const Chip& chip);

// A product with a vector becomes a reduction. A product with too few tiles to fill the chip is
// split along its sum.
void split_products(Graph& graph, const Chip& chip);

// A long reduction or running sum first works on chunks. Softmax and variance then read each chunk
// once for both of their reductions.
// `may_share` says whether thread blocks may share the rows of a reduction instead.
using NodeTest = std::function<bool(const Node&)>;
void split_reductions(Graph& graph, const Chip& chip, const NodeTest& may_share);

}  // namespace precast::compiler

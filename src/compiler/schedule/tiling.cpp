#include "compiler/schedule/tiling.hpp"

#include <bit>

#include "compiler/passes/rewrites.hpp"
#include "compiler/schedule/access.hpp"

namespace precast::compiler {
namespace {

// The least power of two that is at least `count`, and from `least` to `most`.
int64_t block_for(int64_t count, int64_t least, int64_t most) {
  const auto wanted = static_cast<uint64_t>(std::clamp<int64_t>(count, 1, most));
  return std::max(static_cast<int64_t>(std::bit_ceil(wanted)), least);
}

int64_t highest(const Index& size) {
  return static_cast<int64_t>(std::min(size.range().high, 0x1p62L));
}

class Tiler {
 public:
  Tiler(const Nest& nest, const std::string& form, const TileTarget& target, int64_t beside)
      : tiled_{.nest = nest, .form = form},
        beside_(beside),
        is_ascend_(is_ascend(target)),
        sm_count_(target.sm_count),
        shared_bytes_(target.shared_bytes),
        chip_(target),
        is_nvidia_(target.has_tf32) {
    for (const Axis& axis : nest.axes) {
      if (!axis.is_grouped) continue;
      tiled_.grouped_role = axis.role;
      tiled_.group *= axis.extent.typical();
    }
    tiled_.has_rows_last = !is_ascend_ && wants_rows_last();
    const AxisOrder order = join_axes(tiled_.nest, target.backend == "tilelang");
    is_transposing_ = order.is_transposing;
    loads_vectors_ = form == form::unrolled && order.has_aligned_runs;
  }

  Tiled finish(std::string_view template_name) {
    switch (tiled_.nest.kind) {
      case Nest::Kind::pointwise: tile_pointwise(); break;
      case Nest::Kind::reduction: tile_reduction(); break;
      case Nest::Kind::scan: tile_scan(); break;
      case Nest::Kind::matmul:
      case Nest::Kind::convolution: tile_product(product_tile(template_name)); break;
      case Nest::Kind::attention: tile_attention(); break;
      case Nest::Kind::sort: tile_sort(); break;
      case Nest::Kind::table:
      case Nest::Kind::opaque: break;
    }
    tiled_.has_wide_loops = std::ranges::any_of(tiled_.nest.axes, &Index::is_wide, &Axis::extent);
    return std::move(tiled_);
  }

 private:
  [[nodiscard]] bool wants_rows_last() const {
    const Nest& nest = tiled_.nest;
    if (nest.kind == Nest::Kind::reduction) return tiled_.form == form::columns;
    if (nest.kind == Nest::Kind::scan)
      return moves_along(nest, nest.stores[0].index, Role::row, Role::reduced);
    return (nest.kind == Nest::Kind::matmul || nest.kind == Nest::Kind::convolution) &&
           moves_along(nest, nest.stores.back().index, Role::row, Role::column);
  }

  int64_t& block(Role role) { return tiled_.blocks.at(static_cast<size_t>(role)); }
  [[nodiscard]] int64_t typical(Role role) const { return tiled_.size(role).typical(); }
  // On Ascend, the last axis of a block must have a multiple of 32 bytes.
  [[nodiscard]] int64_t narrowest() const { return is_ascend_ ? 32 : 1; }

  [[nodiscard]] int64_t operand_bytes() const {
    return tiled_.nest.combination()->operands[0]->type->bytes;
  }

  // Returns the bytes that an operand loads for each term of the sum.
  static int64_t bytes_for_each_term(const Value* operand) {
    int64_t bytes = 0;
    for (const Value* value : all_values({operand})) {
      if (value->kind == Value::Kind::load &&
          depends_on(value->index, static_cast<size_t>(Role::reduced)))
        bytes += value->type->bytes;
    }
    return bytes;
  }

  // Returns the longest step of a matmul in which some load of its right operand stays the same.
  [[nodiscard]] std::optional<int64_t> step_with_shared_loads() const {
    if (tiled_.nest.kind != Nest::Kind::matmul) return std::nullopt;
    const Value* right = tiled_.nest.combination()->operands[1];
    if (right->kind == Value::Kind::load) return std::nullopt;
    const int64_t bytes = bytes_for_each_term(right);
    for (int64_t step = 256; step >= 16; step /= 2) {
      if (divide_exactly(tiled_.size(Role::reduced), step) &&
          bytes_for_each_term(tiled_.right_operand_in_steps(step)) < bytes)
        return step;
    }
    return std::nullopt;
  }

  // An operand that is computed as it is loaded takes the shared memory of its sources.
  [[nodiscard]] int64_t loaded_bytes() const {
    const Values& operands = tiled_.nest.combination()->operands;
    int64_t bytes = operand_bytes();
    if (tiled_.nest.kind == Nest::Kind::matmul) {
      const std::optional<int64_t> step = step_with_shared_loads();
      const Value* right = step ? tiled_.right_operand_in_steps(*step) : operands[1];
      return block_for(std::max(bytes_for_each_term(operands[0]), bytes_for_each_term(right)),
                       bytes, INT32_MAX);
    }
    const auto end = operands.begin() + std::min<ptrdiff_t>(std::ssize(operands), 3);
    for (const Value* value : all_values({operands.begin(), end})) {
      if (value->kind == Value::Kind::load) bytes = std::max<int64_t>(bytes, value->type->bytes);
    }
    return bytes;
  }

  void tile_pointwise() {
    int64_t bytes = 8;
    for (const Access& access : tiled_.nest.accesses()) {
      if (access.store != nullptr || !access.index.is_size())
        bytes = std::min<int64_t>(bytes, access.type->bytes);
    }
    int64_t elements = 4096 / std::max<int64_t>(bytes, 2);
    // Ascend's on-chip memory must hold two copies of the tile's values.
    if (is_ascend_) elements = 16384 / block_for(std::ssize(tiled_.nest.values()), 1, 512);
    const int64_t width = typical(Role::column);
    if (is_transposing_ && !is_ascend_) elements *= 2;
    if (tiled_.size(Role::row) == 1) {
      block(Role::column) = block_for(width, 32, elements);
      return;
    }
    int64_t& columns = block(Role::column);
    columns = block_for(width, narrowest(), is_transposing_ ? 64 : elements);
    while (columns > 128 && (columns - width % columns) % columns > width / 8) columns /= 2;
    block(Role::row) = block_for(typical(Role::row), 1, std::max<int64_t>(elements / columns, 1));
  }

  void tile_unrolled(int64_t count, int64_t spare, int64_t longest) {
    int64_t& rows = block(Role::row);
    rows = block_for(count, 32, spare >= 512 ? 512 : 128);
    // A thread that loads single elements takes one row, so that a warp's loads lie side by side.
    tiled_.warps = static_cast<int>(std::max<int64_t>(rows / (loads_vectors_ ? 128 : 32), 1));
    // Triton's time grows much faster than the number of accesses.
    const int64_t most_steps = 2 * longest_unrolled / std::max<int64_t>(accesses_in_loop(), 1);
    tiled_.unrolled_steps = std::clamp<int64_t>(longest, 1, std::max<int64_t>(most_steps, 1));
  }

  // The rows of a block share their loads of the vector, and each thread has 128 bytes in flight.
  void tile_product_with_vector(int64_t spare, int64_t longest) {
    int64_t& rows = block(Role::row);
    const int64_t across = block(Role::reduced);
    const int64_t matrices = std::max<int64_t>(
        std::ranges::count_if(tiled_.nest.accesses(),
                              [](const Access& each) {
                                return moves(each, Role::row) && moves(each, Role::reduced);
                              }),
        1);
    const int64_t bytes = largest_load(tiled_.nest)->type->bytes;
    const bool is_packed = bytes == 1;
    if (is_packed && across > 4096) {
      // Two rows share the work on the vector, and several blocks still fit on a multiprocessor.
      rows = std::max<int64_t>(block_for(spare, 1, 2) / matrices, 1);
      tiled_.is_looped = across < longest;
      tiled_.warps = static_cast<int>(block_for(across / 2048, 1, 16));
      return;
    }
    const int64_t room = (is_packed ? 32768 : 16384) / across / matrices;
    const int64_t most_rows = is_packed ? 8 : 4;
    // The products of a full launch share its warps, so each of their blocks reads as many bytes.
    const int64_t together = beside_ > 0 && beside_ + typical(Role::row) >= most_rows * sm_count_
                                 ? block_for(matrices, 1, most_rows)
                                 : 0;
    int64_t wanted = together > 0 ? most_rows / together : spare / 2;
    if (is_packed) wanted = std::min(wanted, most_rows / matrices);
    rows = std::max({rows, block_for(wanted, 1, std::clamp<int64_t>(room, 1, most_rows)),
                     block_for(typical(Role::row), 1, std::max<int64_t>(1024 / across, 1))});
    tiled_.is_looped = across < longest;
    const int64_t loaded = rows * std::max<int64_t>(together, 1) * across * bytes;
    if (!is_packed) {
      const int64_t warps = loaded / (bytes == 2 ? 4096 : 2048);
      tiled_.warps = static_cast<int>(block_for(warps, 1, bytes == 2 ? 8 : 16));
      return;
    }
    // Unpacking takes many registers, so a thread has 16 bytes of each row, or 32 if the kernel has
    // no other product. With many blocks, a limit on registers lets more of them run at once.
    tiled_.warps = static_cast<int>(block_for(across / 512, 1, beside_ > 0 ? 8 : 4));
    if (is_nvidia_ && beside_ == 0 && across <= 2048 && spare >= 4 * rows)
      tiled_.most_registers = 96;
  }

  void tile_reduction() {
    const int64_t count = typical(Role::row);
    const int64_t most = is_ascend_ ? 1024 : 4096;
    const int64_t longest = highest(tiled_.size(Role::reduced));
    // Rows share a block only while there are still enough blocks to fill the chip.
    const int64_t spare = count / (2 * sm_count_);
    // A tile of narrow elements needs more of them, to keep as many bytes in flight.
    const Value* load = largest_load(tiled_.nest);
    const int64_t scale = load != nullptr && load->type->bytes < 4 && !is_ascend_ ? 2 : 1;
    int64_t& rows = block(Role::row);
    int64_t& across = block(Role::reduced);
    if (tiled_.form == form::unrolled) return tile_unrolled(count, spare, longest);
    if (tiled_.form == form::shared_row) {
      across = block_for((longest + most_row_parts - 1) / most_row_parts, chip_.part(2) * scale,
                         INT32_MAX);
      tiled_.is_looped = false;
      tiled_.warps = static_cast<int>(std::clamp<int64_t>(across / (1024 * scale), 1, 4));
      return;
    }
    if (tiled_.form == form::row) {
      across = block_for(longest, narrowest(), INT32_MAX);
      rows = block_for(spare, 1, std::max<int64_t>(1024 * scale / across, 1));
    } else if (tiled_.form == form::columns) {
      rows =
          std::min(block_for(spare, 8, longest <= 32 ? 128 : 64 * scale), block_for(count, 1, 128));
      const bool fits_whole = !is_ascend_ && longest <= 2 * most / std::min<int64_t>(rows, 32);
      across = fits_whole ? block_for(longest, 1, INT32_MAX)
                          : block_for(typical(Role::reduced), narrowest(),
                                      (spare >= 64 ? 1024 * scale : most) / rows);
      if (fits_whole) rows = std::min(rows, 2 * most / across);
    } else {
      // Blocks that are this large run one at a time on a multiprocessor, so their rows fit in L2.
      const int64_t length = typical(Role::reduced);
      tiled_.caches_rows = is_nvidia_ && has_access(true, true) && length > 2 * chip_.capacity &&
                           length <= 16 * chip_.capacity;
      across = block_for(length, narrowest(), tiled_.caches_rows ? 2 * chip_.capacity : most);
    }
    if (tiled_.form != form::columns && !is_ascend_ && has_access(false, false) &&
        !has_access(true, true))
      return tile_product_with_vector(spare, longest);
    tiled_.is_looped = across < longest;
    const int64_t bytes =
        count * typical(Role::reduced) * (load != nullptr ? load->type->bytes : 0);
    tiled_.streams_rows = is_nvidia_ && tiled_.form == form::row && !has_access(true, true) &&
                          bytes >= chip_.cache_bytes();
    const int64_t elements = rows * across;
    const int64_t most_warps = tiled_.caches_rows ? 32 : elements <= 8192 ? 8 : 16;
    const int64_t for_each_warp = tiled_.form == form::columns && tiled_.is_looped ? 256 : 512;
    tiled_.warps =
        static_cast<int>(std::clamp<int64_t>(elements / (for_each_warp * scale), 1, most_warps));
  }

  static bool moves(const Access& access, Role role) {
    return step_along(access.index, static_cast<size_t>(role)) != 0;
  }

  // Looks only at the accesses in a reduction's loop.
  [[nodiscard]] bool has_access(bool is_store, bool moves_with_rows) const {
    return std::ranges::any_of(tiled_.nest.accesses(), [&](const Access& each) {
      return (each.store != nullptr) == is_store && moves(each, Role::reduced) &&
             moves(each, Role::row) == moves_with_rows;
    });
  }

  // Each reduction and each store may load its terms again.
  [[nodiscard]] int64_t accesses_in_loop() const {
    const std::vector<Access> accesses = tiled_.nest.accesses();
    const auto count = std::ranges::count_if(
        accesses, [](const Access& each) { return moves(each, Role::reduced); });
    return count * std::ranges::count(tiled_.nest.values(), Value::Kind::combine, &Value::kind);
  }

  void tile_scan() {
    const bool runs_down_columns =
        step_along(tiled_.nest.stores[0].index, static_cast<size_t>(Role::reduced)) > 1;
    if (runs_down_columns) block(Role::row) = block_for(typical(Role::row), 1, 32);
    block(Role::reduced) =
        block_for(typical(Role::reduced), 32, (is_ascend_ ? 1024 : 2048) / block(Role::row));
  }

  // Whether both operands go straight from memory to the tensor cores.
  [[nodiscard]] bool is_plain_product() const {
    return std::ranges::none_of(tiled_.nest.axes, &Index::is_wide, &Axis::extent) &&
           std::ranges::all_of(tiled_.nest.combination()->operands, [](const Value* operand) {
             return operand->kind == Value::Kind::load &&
                    (operand->type->bytes == 2 ||
                     step_along(operand->index, static_cast<size_t>(Role::reduced)) == 1);
           });
  }

  // The most shared memory that Triton takes to change the layout of a tile of results.
  [[nodiscard]] int64_t epilogue_bytes() const {
    int64_t bytes = 2;
    for (const Access& each : tiled_.nest.accesses()) {
      if (!moves(each, Role::row) || !moves(each, Role::column)) continue;
      const bool is_plain_store = each.store != nullptr && values_in(each.index).empty();
      bytes = std::max<int64_t>({bytes, each.type->bytes, is_plain_store ? 0 : 4});
    }
    return tiled_.block(Role::row) * tiled_.block(Role::column) * bytes;
  }

  void tile_product(const ProductTile& tile) {
    tiled_.swaps_operands = tile.name == "unpacking";
    // Hopper's fastest products have 64 rows, and a large matrix is worth that padding.
    const bool is_large = typical(Role::row) > 16 && operand_bytes() == 2 && tile.rows == 64 &&
                          typical(Role::reduced) >= chip_.part(16) && is_nvidia_ &&
                          !tiled_.swaps_operands;
    block(Role::row) = block_for(typical(Role::row), is_large ? 64 : 16, tile.rows);
    block(Role::column) = block_for(typical(Role::column), 16, tile.columns);
    int64_t depth_bytes = tile.depth_bytes;
    if (tiled_.group > 1) {
      int64_t& side = block(tiled_.grouped_role);
      // A wider tile takes a shorter step, so that it needs no more shared memory.
      for (; side < tiled_.group; side *= 2) {
        if (block(Role::row) + block(Role::column) + side > tile.rows + tile.columns)
          depth_bytes /= 2;
      }
      if (tiled_.size(tiled_.grouped_role) == tiled_.group) tiled_.group = side;
    }
    // A small tile that has a multiprocessor to itself takes longer steps through a long sum.
    if (tile.name == "small" && is_nvidia_ && tiled_.nest.kind == Nest::Kind::matmul &&
        tiled_.group == 1 && shared_bytes_ > (160 << 10) && operand_bytes() == 2 &&
        typical(Role::reduced) >= chip_.part(8) &&
        beside_ + tiled_.program_count().typical() <= sm_count_)
      depth_bytes *= 2;
    block(Role::reduced) = block_for(typical(Role::reduced), 16, depth_bytes / loaded_bytes());
    // With a short sum, a smaller step can save much of the work on zeros past its end.
    const int64_t depth = typical(Role::reduced);
    int64_t& step = block(Role::reduced);
    while (step > 16 && (step - depth % step) % step > depth / 8) step /= 2;
    if (const std::optional<int64_t> longest = step_with_shared_loads()) {
      step = std::min(step, *longest);
      tiled_.counts_steps = true;
    }
    const int64_t stage_bytes = (block(Role::row) + block(Role::column)) * step * loaded_bytes();
    tiled_.warps = tile.warps;
    tiled_.stages = tile.stages;
    if (step * loaded_bytes() > depth_bytes && stage_bytes * tile.stages > shared_bytes_) {
      tiled_.stages = 1;  // even the shortest step loads too much for a pipeline
      return;
    }
    const int64_t blocks = beside_ + tiled_.program_count().typical();
    if (!is_nvidia_ || (operand_bytes() == 4 && !chip_.uses_tf32)) return;
    // The next tile's loads then overlap the epilogue, which needs shared memory of its own.
    tiled_.is_persistent = tile.is_persistent && beside_ == 0 && tiled_.group == 1 &&
                           is_plain_product() &&
                           stage_bytes * tile.stages + epilogue_bytes() < shared_bytes_;
    if (tiled_.is_persistent) return;
    // A block that has a multiprocessor to itself needs a deeper pipeline to hide its loads.
    if (blocks <= sm_count_ || 2 * stage_bytes * tile.stages > shared_bytes_) {
      const int64_t steps = tiled_.block_count(Role::reduced).typical() * typical(Role::second);
      tiled_.stages = static_cast<int>(std::max<int64_t>(
          tile.stages, std::min<int64_t>({(shared_bytes_ - (24 << 10)) / stage_bytes, steps, 8})));
    } else if (tile.warps == 8) {
      // Two blocks then run together, and one's epilogue overlaps the other's products.
      tiled_.most_registers = 128;
    }
  }

  void tile_attention() {
    for (const Role width : {Role::column, Role::second})
      block(width) = block_for(highest(tiled_.size(width)), 16, INT32_MAX);
    const int64_t row_bytes = std::max(block(Role::column), block(Role::second)) * loaded_bytes();
    const int64_t most = row_bytes <= 256 && !is_ascend_ ? 64 : 32;
    for (const Role length : {Role::row, Role::reduced})
      block(length) = block_for(typical(length), 16, most);
    // Each block reads all the keys, so taller ones save loads while they still fill the chip.
    const bool is_tall = most == 64 && typical(Role::row) >= 128 &&
                         shared_bytes_ >= (128 + 4 * 64) * row_bytes &&
                         typical(Role::batch) * (typical(Role::row) / 128) >= sm_count_;
    if (is_tall) block(Role::row) = 128;
    tiled_.warps = is_tall ? 8 : 4;
    tiled_.stages =
        row_bytes <= 128 || (is_tall && shared_bytes_ >= (128 + 6 * 64) * row_bytes) ? 3 : 2;
    // With few queries, the time is that of loading the keys and values.
    if (typical(Role::row) <= few_queries && is_nvidia_ && row_bytes <= 256) tiled_.stages = 3;
    const bool is_long = typical(Role::reduced) >= chip_.part(2);
    if (!is_tall || !is_nvidia_ || loaded_bytes() != 2 ||
        tiled_.nest.combination()->operands.size() > 4 || (row_bytes < 256 && !is_long))
      return;
    // Two blocks then run together, and one's softmax overlaps the other's products.
    if (row_bytes < 256) block(Role::reduced) = 128;
    tiled_.stages = 2;
    tiled_.most_registers = 128;
  }

  void tile_sort() {
    int64_t& keys = block(Role::reduced);
    if (tiled_.form == "network") {
      keys = block_for(highest(tiled_.size(Role::reduced)), 32, INT32_MAX);
    } else {
      keys = tiled_.form == "ranking" ? 64 : block_for(typical(Role::reduced), 32, 1024);
    }
    block(Role::column) = tiled_.form == "selection" ? 1 : keys;
  }

  Tiled tiled_;
  int64_t beside_;
  bool is_ascend_;
  int64_t sm_count_;
  int64_t shared_bytes_;
  Chip chip_;
  bool is_nvidia_;
  bool is_transposing_ = false;
  bool loads_vectors_ = false;
};

}  // namespace

bool Tiled::has_tail(Role role) const {
  const bool is_one_block = !is_looped && role == Role::reduced && form != form::shared_row;
  const bool is_head =
      nest.kind == Nest::Kind::attention && (role == Role::column || role == Role::second);
  if (is_one_block || is_head || form == "network") return size(role) != block(role);
  if (nest.kind == Nest::Kind::sort && role == Role::column) return form == "ranking";
  return (form == form::flat && role == Role::column) || !divide_exactly(size(role), block(role));
}

const Value* Tiled::right_operand_in_steps(int64_t step) const {
  constexpr auto reduced = static_cast<size_t>(Role::reduced);
  Indices variables;
  for (size_t role = 0; role < role_count; ++role) variables.push_back(nest.variable(role));
  variables[reduced] =
      Index::loop(static_cast<size_t>(Role::second), count_blocks(size(Role::reduced), step)) *
          step +
      Index::loop(reduced, step);
  return Rewriter(variables)(nest.combination()->operands[1]);
}

Index Tiled::program_count() const {
  if (nest.kind == Nest::Kind::table) return 1;
  const Index& batches = size(Role::batch);
  if (nest.kind == Nest::Kind::sort)
    return form == "ranking" ? batches * block_count(Role::reduced) : batches;
  const Index down = batches * block_count(Role::row);
  if (form == form::shared_row) return down * block_count(Role::reduced);
  return nest.kind == Nest::Kind::attention ? down : down * block_count(Role::column);
}

Tiled tile(const Nest& nest, const Candidate& lead, const std::string& form,
           const TileTarget& target, int64_t beside) {
  return Tiler(nest, form, target, beside)
      .finish(std::string_view(lead.id).substr(lead.id.rfind('.') + 1));
}

}  // namespace precast::compiler

#include "compiler/schedule/tiling.hpp"

#include <bit>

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

Index stride_of(const Index& index, const Index& variable) {
  for (const auto& [term, stride] : index.strides()) {
    if (Index::of(term) == variable) return stride;
  }
  return 0;
}

// Returns every index, and every dividend inside one. Those of the stores come first.
Indices indices_of(const Nest& nest) {
  Indices all;
  for (const Store& store : nest.stores) all.push_back(store.index);
  for (const Value* value : nest.values()) {
    if (!value->index.is_size()) all.push_back(value->index);
  }
  for (const Index& index : Indices(all)) {
    index.for_each_atom([&](const Atom& atom) {
      if (atom.operand != 0) all.push_back(atom.operand);
    });
  }
  return all;
}

// Returns the axes of one role, in the order in which some index that uses them all walks memory.
std::vector<size_t> ordered_axes(const Nest& nest, Role role, const Indices& indices) {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < nest.axes.size(); ++axis) {
    if (nest.axes[axis].role == role) axes.push_back(axis);
  }
  for (const Index& index : indices) {
    const auto stride = [&](size_t axis) { return stride_of(index, nest.variable(axis)).typical(); };
    if (std::ranges::count(axes, 0, stride) > 0) continue;
    std::ranges::stable_sort(axes, std::greater(), stride);
    break;
  }
  return axes;
}

// Returns how many of the last axes can act as one, because no index has a gap between them.
size_t innermost_run(const Nest& nest, const std::vector<size_t>& axes, const Indices& indices) {
  size_t count = std::min<size_t>(axes.size(), 1);
  for (; count < axes.size(); ++count) {
    const size_t inner = axes[axes.size() - count];
    const Index outer = nest.variable(axes[axes.size() - count - 1]);
    const auto has_gap = [&](const Index& index) {
      return stride_of(index, outer) != stride_of(index, nest.variable(inner)) * nest.axes[inner].extent;
    };
    if (std::ranges::any_of(indices, has_gap)) break;
  }
  return count;
}

class Tiler {
 public:
  Tiler(const Nest& nest, const std::string& form, const TileTarget& target)
      : tiled_{.nest = nest, .form = form}, is_ascend_(is_ascend(target)) {
    Indices indices = indices_of(nest);
    // A reduction reads more than it writes, so its loads decide the order.
    if (nest.kind == Nest::Kind::reduction)
      std::ranges::rotate(indices, indices.begin() + std::ssize(nest.stores));
    std::array<std::vector<size_t>, Tiled::role_count> by_role;
    for (size_t role = 0; role < by_role.size(); ++role)
      by_role.at(role) = ordered_axes(nest, static_cast<Role>(role), indices);
    if (nest.kind == Nest::Kind::pointwise) {
      std::vector<size_t>& rows = by_role[static_cast<size_t>(Role::row)];
      std::vector<size_t>& columns = by_role[static_cast<size_t>(Role::column)];
      const size_t run = target.backend == "tilelang" ? rows.size() : innermost_run(nest, rows, indices);
      columns.assign(rows.end() - static_cast<ptrdiff_t>(run), rows.end());
      rows.resize(rows.size() - run);
      is_transposing_ = !rows.empty() && std::ranges::any_of(indices, [&](const Index& index) {
        return stride_of(index, nest.variable(rows.back())) == 1 &&
               stride_of(index, nest.variable(columns.back())).typical() > 1;
      });
    }
    join_axes(by_role);
  }

  Tiled finish(std::string_view template_name) {
    switch (tiled_.nest.kind) {
      case Nest::Kind::pointwise: tile_pointwise(); break;
      case Nest::Kind::reduction: tile_reduction(); break;
      case Nest::Kind::scan: tile_scan(); break;
      case Nest::Kind::matmul: tile_product(product_tile(template_name)); break;
      case Nest::Kind::convolution: tile_product({"implicit", 64, 64, 64, 4, 2}); break;
      case Nest::Kind::attention: tile_attention(); break;
      case Nest::Kind::sort: tile_sort(); break;
      case Nest::Kind::table:
      case Nest::Kind::opaque: break;
    }
    Indices all = indices_of(tiled_.nest);
    for (const Axis& axis : tiled_.nest.axes) all.push_back(axis.extent);
    // The margin is for the lanes of a tile that are past the end.
    tiled_.is_wide = std::ranges::any_of(all, [](const Index& i) { return i.magnitude() >= 0x1p30L; });
    return std::move(tiled_);
  }

 private:
  void join_axes(const std::array<std::vector<size_t>, Tiled::role_count>& by_role) {
    Nest& nest = tiled_.nest;
    const std::vector<Axis> axes = std::exchange(nest.axes, {});
    Indices variables(axes.size());
    for (size_t role = 0; role < by_role.size(); ++role) {
      Indices extents;
      for (const size_t axis : by_role.at(role)) extents.push_back(axes[axis].extent);
      nest.axes.push_back({product(extents), static_cast<Role>(role)});
      const Indices coordinates = split_position(nest.variable(role), extents);
      for (size_t i = 0; i < extents.size(); ++i) variables[by_role.at(role)[i]] = coordinates[i];
    }
    Rewriter rewriter(variables);
    nest.rewrite(rewriter);
  }

  int64_t& block(Role role) { return tiled_.blocks.at(static_cast<size_t>(role)); }
  [[nodiscard]] int64_t typical(Role role) const { return tiled_.size(role).typical(); }
  // On Ascend, the last axis of a block must have a multiple of 32 bytes.
  [[nodiscard]] int64_t narrowest() const { return is_ascend_ ? 32 : 1; }

  [[nodiscard]] int64_t operand_bytes() const {
    const Values values = tiled_.nest.values();
    return (*std::ranges::find(values, Value::Kind::combine, &Value::kind))->operands[0]->type->bytes;
  }

  void tile_pointwise() {
    int64_t bytes = 8;
    for (const Access& access : tiled_.nest.accesses()) {
      if (access.store != nullptr || !access.index.is_size()) bytes = std::min<int64_t>(bytes, access.type->bytes);
    }
    int64_t elements = 4096 / std::max<int64_t>(bytes, 2);
    // Ascend's on-chip memory must hold two copies of the tile's values.
    if (is_ascend_) elements = 16384 / block_for(std::ssize(tiled_.nest.values()), 1, 512);
    const int64_t width = typical(Role::column);
    if (tiled_.size(Role::row) == 1) {
      block(Role::column) = block_for(width, 32, elements);
      return;
    }
    int64_t& columns = block(Role::column);
    columns = block_for(width, narrowest(), is_transposing_ ? 64 : elements);
    while (columns > 128 && (columns - width % columns) % columns > width / 8) columns /= 2;
    block(Role::row) = block_for(typical(Role::row), 1, std::max<int64_t>(elements / columns, 1));
  }

  void tile_reduction() {
    const int64_t count = typical(Role::row);
    const int64_t most = is_ascend_ ? 1024 : 4096;
    int64_t& rows = block(Role::row);
    int64_t& across = block(Role::reduced);
    // Rows share a block only while there are still enough blocks to fill the chip.
    if (tiled_.form == form::row) {
      across = block_for(highest(tiled_.size(Role::reduced)), narrowest(), INT32_MAX);
      rows = block_for(count / 256, 1, std::max<int64_t>(1024 / across, 1));
    } else if (tiled_.form == form::columns) {
      rows = std::min(block_for(count / 256, 16, 128), block_for(count, 1, 128));
      across = block_for(typical(Role::reduced), narrowest(), most / rows);
    } else {
      across = block_for(typical(Role::reduced), narrowest(), most);
    }
    const int64_t elements = rows * across;
    tiled_.warps = static_cast<int>(std::clamp<int64_t>(elements / 512, 1, elements <= 8192 ? 8 : 16));
  }

  void tile_scan() {
    const Index& stored = tiled_.nest.stores[0].index;
    const bool runs_down_columns =
        stride_of(stored, tiled_.nest.variable(static_cast<size_t>(Role::reduced))).typical() > 1;
    if (runs_down_columns) block(Role::row) = block_for(typical(Role::row), 1, 32);
    block(Role::reduced) = block_for(typical(Role::reduced), 32, 1024 / block(Role::row));
  }

  void tile_product(const ProductTile& tile) {
    block(Role::row) = block_for(typical(Role::row), 16, tile.rows);
    block(Role::column) = block_for(typical(Role::column), 16, tile.columns);
    block(Role::reduced) = block_for(typical(Role::reduced), 16, tile.depth_bytes / operand_bytes());
    tiled_.warps = tile.warps;
    tiled_.stages = tile.stages;
  }

  void tile_attention() {
    for (const Role width : {Role::column, Role::second})
      block(width) = block_for(highest(tiled_.size(width)), 16, INT32_MAX);
    const int64_t row_bytes = std::max(block(Role::column), block(Role::second)) * operand_bytes();
    const int64_t most = row_bytes <= 256 && !is_ascend_ ? 64 : 32;
    for (const Role length : {Role::row, Role::reduced}) block(length) = block_for(typical(length), 16, most);
    tiled_.warps = 4;
    tiled_.stages = row_bytes <= 128 ? 3 : 2;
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
  bool is_ascend_;
  bool is_transposing_ = false;
};

}  // namespace

bool Tiled::has_tail(Role role) const {
  const bool is_one_block = form == form::row && role == Role::reduced;
  const bool is_head = nest.kind == Nest::Kind::attention && (role == Role::column || role == Role::second);
  if (is_one_block || is_head || form == "network") return size(role) != block(role);
  if (nest.kind == Nest::Kind::sort && role == Role::column) return form == "ranking";
  return (form == form::flat && role == Role::column) || !divide_exactly(size(role), block(role));
}

bool is_flat(const Nest& nest) {
  const Indices indices = indices_of(nest);
  return innermost_run(nest, ordered_axes(nest, Role::row, indices), indices) == nest.axes.size();
}

Tiled tile(const Nest& nest, const Candidate& lead, const std::string& form,
           const TileTarget& target) {
  return Tiler(nest, form, target).finish(std::string_view(lead.id).substr(lead.id.rfind('.') + 1));
}

}  // namespace precast::compiler

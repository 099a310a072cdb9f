// A loop nest, which is the one form of every computation: some axes, and stores of values that
// depend on the axes' variables. It starts as one operation, and ends as one kernel.
#pragma once

#include "compiler/loops/value.hpp"

namespace precast::compiler {

// The first three are outer axes, which are spread over thread blocks. The others are inner axes.
enum class Role {
  batch,
  row,      // in a nest that is no product, every outer axis is a row
  column,   // of a product or an attention; or the position in a sorted row
  reduced,  // summed, scanned or sorted along; or the keys of an attention
  second,   // the window of a convolution, or the width of an attention's queries
};

struct Axis {
  Index extent;
  Role role = Role::row;
  bool is_grouped = false;  // a reduction after the nest's product runs along it, inside one tile

  [[nodiscard]] bool is_outer() const { return role <= Role::column; }
};

struct Store {
  size_t storage;
  Index index;
  const Value* value;
  const Value* guard = nullptr;
  std::string update{};       // for a scatter: "store", "add", "max" or "min"
  bool is_per_group = false;  // it does not vary along the grouped axes
};

// A load or a store.
struct Access {
  size_t storage = 0;
  const DataType* type = nullptr;
  Index index;
  bool is_guarded = false;
  const Store* store = nullptr;  // null for a load
};

struct Nest {
  enum class Kind {
    pointwise,
    reduction,
    scan,
    matmul,
    convolution,
    attention,
    sort,
    table,
    opaque,  // a foreign step, or an operation whose kernel a user's template writes
  };

  Kind kind = Kind::pointwise;
  size_t lead = 0;  // the node that gives it its kind, or else its last node
  std::vector<Axis> axes{};
  std::vector<Store> stores{};
  std::vector<size_t> nodes{};      // all that it computes, in order
  const Value* domain = nullptr;    // of a product: where this is false, nothing is stored
  std::optional<size_t> meeting{};  // the storage through which the blocks of a shared row meet

  // Adds an axis, and returns its variable.
  Index add_axis(const Index& extent, Role role);
  [[nodiscard]] Index variable(size_t axis) const { return Index::loop(axis, axes[axis].extent); }
  // The product of the extents of the axes with this role.
  [[nodiscard]] Index extent_of(Role role) const;
  [[nodiscard]] bool is_product() const {
    return kind == Kind::matmul || kind == Kind::convolution || kind == Kind::attention;
  }
  [[nodiscard]] bool has_groups() const { return std::ranges::any_of(axes, &Axis::is_grouped); }
  // Returns the product, the attention or the sort.
  [[nodiscard]] const Value* combination() const;
  // Returns every value, each after its inputs.
  [[nodiscard]] Values values() const;
  [[nodiscard]] std::vector<Access> accesses() const;
  void rewrite(Rewriter& rewriter);
  void add_nodes(const std::vector<size_t>& more);
};

}  // namespace precast::compiler

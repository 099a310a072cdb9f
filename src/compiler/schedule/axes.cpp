#include "compiler/schedule/axes.hpp"

#include "compiler/schedule/access.hpp"

namespace precast::compiler {
namespace {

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
    const auto stride = [&](size_t axis) { return step_along(index, axis); };
    if (std::ranges::count(axes, 0, stride) > 0) continue;
    std::ranges::stable_sort(axes, std::greater(), stride);
    break;
  }
  std::ranges::stable_partition(axes, [&](size_t axis) { return !nest.axes[axis].is_grouped; });
  return axes;
}

// Returns how many of the last axes can act as one, because no index has a gap between them.
size_t innermost_run(const Nest& nest, const std::vector<size_t>& axes, const Indices& indices) {
  size_t count = std::min<size_t>(axes.size(), 1);
  for (; count < axes.size(); ++count) {
    const size_t inner = axes[axes.size() - count];
    const Index outer = nest.variable(axes[axes.size() - count - 1]);
    const auto has_gap = [&](const Index& index) {
      return stride_of(index, outer) !=
             stride_of(index, nest.variable(inner)) * nest.axes[inner].extent;
    };
    if (std::ranges::any_of(indices, has_gap)) break;
  }
  return count;
}

// Whether the largest load reads aligned runs of 4 elements along the last of these axes.
bool has_aligned_runs(const Nest& nest, const std::vector<size_t>& axes) {
  const Value* load = largest_load(nest);
  if (load == nullptr || axes.empty()) return false;
  return divide_exactly(nest.axes[axes.back()].extent, 4) &&
         divide_exactly(load->index - nest.variable(axes.back()), 4);
}

using AxesByRole = std::array<std::vector<size_t>, role_count>;

// The columns of a pointwise tile are the innermost axes of what it stores. If a large load runs
// along other axes, those alone are its rows, so that both are contiguous. It then returns true.
bool choose_columns(const Nest& nest, AxesByRole& by_role, const Indices& indices,
                    bool is_flattened) {
  auto& [batches, rows, columns, reduced, second] = by_role;
  const auto take_last = [](std::vector<size_t>& axes, size_t count) {
    std::vector<size_t> taken(axes.end() - static_cast<ptrdiff_t>(count), axes.end());
    axes.resize(axes.size() - count);
    return taken;
  };
  columns = take_last(rows, is_flattened ? rows.size() : innermost_run(nest, rows, indices));
  for (const Access& access : nest.accesses()) {
    if (rows.empty() || step_along(access.index, columns.back()) <= 2) continue;
    const std::optional<size_t> along = fastest_axis(nest, access.index, Role::row);
    if (!along || step_along(access.index, *along) != 1 || !contains(rows, *along)) continue;
    std::ranges::stable_sort(rows, std::greater(), [&](size_t axis) {
      const int64_t step = step_along(access.index, axis);
      return step == 0 ? INT64_MAX : step;
    });
    batches = rows;
    rows = take_last(batches, innermost_run(nest, batches, indices));
    return true;
  }
  return false;
}

void join_by_role(Nest& nest, const AxesByRole& by_role) {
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

}  // namespace

AxisOrder join_axes(Nest& nest, bool is_flattened) {
  Indices indices = indices_of(nest);
  // A reduction reads more than it writes, so its loads decide the order.
  if (const Value* load = largest_load(nest); load != nullptr && nest.kind == Nest::Kind::reduction)
    indices.insert(indices.begin(), load->index);
  AxesByRole by_role;
  for (size_t role = 0; role < by_role.size(); ++role)
    by_role.at(role) = ordered_axes(nest, static_cast<Role>(role), indices);
  AxisOrder order;
  order.is_transposing =
      nest.kind == Nest::Kind::pointwise && choose_columns(nest, by_role, indices, is_flattened);
  order.has_aligned_runs = has_aligned_runs(nest, by_role[static_cast<size_t>(Role::row)]);
  join_by_role(nest, by_role);
  return order;
}

bool is_flat(const Nest& nest) {
  const Indices indices = indices_of(nest);
  return innermost_run(nest, ordered_axes(nest, Role::row, indices), indices) == nest.axes.size();
}

}  // namespace precast::compiler

#include "compiler/schedule/access.hpp"

#include <cmath>
#include <set>

#include "compiler/schedule/templates.hpp"

namespace precast::compiler {
namespace {

// It stands for the step of an index that is read from memory.
constexpr long double far = 0x1p20L;

void add_axes_of(const Index& index, std::set<size_t>& axes) {
  const auto add = [&](const Atom& atom) {
    if (atom.kind == Atom::Kind::loop) axes.insert(atom.axis);
  };
  index.for_each_atom(add);
  for (const Value* value : all_values(values_in(index))) value->index.for_each_atom(add);
}

// Every loop variable is 0, but for that of `axis`, which is 1.
long double value_at(const Index& index, size_t axis) {
  const auto value_of = [&](const Atom& atom) -> long double {
    switch (atom.kind) {
      case Atom::Kind::size: return static_cast<long double>(atom.index().typical());
      case Atom::Kind::loop: return atom.axis == axis ? 1 : 0;
      case Atom::Kind::quotient:
        return std::floor(value_at(atom.operand, axis) /
                          std::max(value_at(atom.extent, axis), 1.0L));
      case Atom::Kind::remainder:
        return std::fmod(value_at(atom.operand, axis), std::max(value_at(atom.extent, axis), 1.0L));
      case Atom::Kind::bounded: break;
    }
    if (atom.value->kind == Value::Kind::index) return value_at(atom.value->index, axis);
    std::set<size_t> axes;
    add_axes_of(atom.index(), axes);
    return axes.contains(axis) ? far : 0;
  };
  long double sum = 0;
  for (const Term& term : index.terms()) {
    auto part = static_cast<long double>(term.coefficient);
    for (const Atom* atom : term.atoms) part *= value_of(*atom);
    sum += part;
  }
  return sum;
}

// Whether the reduced axes step evenly through memory, and no two rows share an element.
bool reduces_plain_rows(const Nest& nest, const Value& load) {
  std::vector<std::pair<int64_t, size_t>> steps;
  for (size_t axis = 0; axis < nest.axes.size(); ++axis) {
    if (const int64_t step = step_along(load.index, axis); step != 0)
      steps.emplace_back(step, axis);
  }
  std::ranges::sort(steps);
  int runs = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Axis& axis = nest.axes[steps[i].second];
    const int64_t next = i + 1 < steps.size() ? steps[i + 1].first : INT64_MAX;
    if (next / steps[i].first < axis.extent.typical()) return false;
    const bool goes_on = i + 1 < steps.size() && !nest.axes[steps[i + 1].second].is_outer() &&
                         next / steps[i].first == axis.extent.typical();
    if (!axis.is_outer() && !goes_on) ++runs;
  }
  return runs <= 1;
}

}  // namespace

int64_t step_along(const Index& index, size_t axis) {
  return static_cast<int64_t>(
      std::min(std::abs(value_at(index, axis) - value_at(index, SIZE_MAX)), 0x1p62L));
}

std::optional<size_t> fastest_axis(const Nest& nest, const Index& index, Role role) {
  std::optional<size_t> fastest;
  int64_t least = INT64_MAX;
  for (size_t axis = 0; axis < nest.axes.size(); ++axis) {
    const int64_t step = nest.axes[axis].role == role ? step_along(index, axis) : 0;
    if (step != 0 && step < least) std::tie(least, fastest) = std::pair{step, axis};
  }
  return fastest;
}

const Value* largest_load(const Nest& nest) {
  const Value* largest = nullptr;
  // If two loads use the same axes, one that reads an element for each group of positions, as a
  // scale does, is the smaller.
  std::pair<long double, ptrdiff_t> most{0, 0};
  for (const Value* value : nest.values()) {
    if (value->kind != Value::Kind::load) continue;
    std::set<size_t> axes;
    add_axes_of(value->index, axes);
    long double count = 1;
    for (const size_t axis : axes)
      count *= static_cast<long double>(nest.axes[axis].extent.typical());
    const std::pair size{count, std::ranges::count_if(axes, [&](size_t axis) {
                           return step_along(value->index, axis) != 0;
                         })};
    if (size > most) std::tie(most, largest) = std::pair{size, value};
  }
  return largest;
}

bool moves_along(const Nest& nest, const Index& index, Role role, Role rather_than) {
  const std::optional<size_t> own = fastest_axis(nest, index, role);
  const std::optional<size_t> other = fastest_axis(nest, index, rather_than);
  return own && other && step_along(index, *own) < step_along(index, *other);
}

bool depends_on(const Index& index, size_t axis) {
  std::set<size_t> axes;
  add_axes_of(index, axes);
  return axes.contains(axis);
}

std::string preferred_form(const Nest& nest) {
  const Value* load = largest_load(nest);
  if (load == nullptr) return form::row;
  const bool runs_down_columns = moves_along(nest, load->index, Role::row, Role::reduced);
  const int64_t length = nest.extent_of(Role::reduced).constant().value_or(INT64_MAX);
  // A long window needs many rows to keep the threads busy.
  const bool is_window = length <= longest_unrolled && !reduces_plain_rows(nest, *load) &&
                         (length <= 16 || nest.extent_of(Role::row).typical() >= 32 * length);
  if (is_window || length <= (runs_down_columns ? 16 : 4)) return form::unrolled;
  return runs_down_columns ? form::columns : form::row;
}

}  // namespace precast::compiler

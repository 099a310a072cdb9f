#include "compiler/schedule/merge.hpp"

#include <algorithm>

namespace precast::compiler {
namespace {

// Axes that together step evenly through memory.
struct Run {
  std::vector<const Atom*> axes;  // from the outermost
  Index stride;
  Index extent;
};

// Returns nothing unless the index is a sum of loop variables times strides. Within a nest's
// domain, a bounded index also runs over its whole extent, and so counts as a loop variable.
std::optional<std::vector<Run>> runs_of(const Index& index, bool has_domain) {
  std::vector<Run> singles;
  for (const auto& [term, stride] : index.strides()) {
    const Atom& atom = *term.atoms[0];
    const bool is_axis =
        atom.kind == Atom::Kind::loop || (has_domain && atom.kind == Atom::Kind::bounded);
    if (term.atoms.size() > 1 || !is_axis) return std::nullopt;
    singles.push_back({{&atom}, stride, atom.extent});
  }
  std::ranges::sort(singles, std::greater(), [](const Run& run) {
    return std::pair{run.stride.typical(), SIZE_MAX - run.axes[0]->axis};
  });
  std::vector<Run> runs;
  for (const Run& next : singles) {
    if (runs.empty() || runs.back().stride != next.stride * next.extent) {
      runs.push_back(next);
      continue;
    }
    runs.back().axes.push_back(next.axes[0]);
    runs.back().stride = next.stride;
    runs.back().extent = runs.back().extent * next.extent;
  }
  return runs;
}

// Gives each axis of a guest nest as an index of the host nest's axes.
class AxisMap {
 public:
  AxisMap(const Nest& host, const Nest& guest)
      : host_(host), guest_(guest), is_used_(host.axes.size()), variables_(guest.axes.size()) {}

  // Maps the axes so that the two indices are equal.
  std::optional<Indices> find(const Index& of_host, const Index& of_guest) {
    const auto ours = runs_of(of_host, host_.domain != nullptr);
    const auto theirs = runs_of(of_guest, false);
    if (!ours || !theirs || ours->size() != theirs->size() || of_host.offset() != of_guest.offset())
      return std::nullopt;
    for (size_t i = 0; i < ours->size(); ++i) {
      if ((*ours)[i].stride != (*theirs)[i].stride || !link((*ours)[i].axes, (*theirs)[i].axes))
        return std::nullopt;
    }
    if (!link_the_rest()) return std::nullopt;
    Indices variables;
    for (const std::optional<Index>& variable : variables_)
      variables.push_back(variable.value_or(0));
    return variables;
  }

 private:
  using Atoms = std::vector<const Atom*>;

  bool link(const Atoms& ours, const Atoms& theirs) {
    Index position;
    Index count = 1;
    for (const Atom* axis : ours) {
      position = position * axis->extent + axis->index();
      count = count * axis->extent;
    }
    Indices extents;
    for (const Atom* axis : theirs) extents.push_back(axis->extent);
    if (product(extents) != count) return false;
    for (const Atom* axis : ours) {
      (axis->value != nullptr ? axis->value->index : axis->index())
          .for_each_atom([&](const Atom& atom) {
            if (atom.kind == Atom::Kind::loop) is_used_[atom.axis] = true;
          });
    }
    const Indices coordinates = split_position(position, extents);
    for (size_t i = 0; i < theirs.size(); ++i) variables_[theirs[i]->axis] = coordinates[i];
    return true;
  }

  static Atoms axes_of(const Nest& nest, bool is_outer,
                       const std::function<bool(size_t)>& is_taken) {
    Atoms atoms;
    for (size_t axis = 0; axis < nest.axes.size(); ++axis) {
      if (!is_taken(axis) && nest.axes[axis].is_outer() == is_outer)
        atoms.push_back(nest.variable(axis).terms()[0].atoms[0]);
    }
    return atoms;
  }

  [[nodiscard]] Atoms unused(bool is_outer) const {
    return axes_of(host_, is_outer, [&](size_t axis) { return is_used_[axis]; });
  }

  [[nodiscard]] Atoms unmapped(bool is_outer) const {
    return axes_of(guest_, is_outer, [&](size_t axis) { return variables_[axis].has_value(); });
  }

  [[nodiscard]] bool follows_roles() const {
    bool does = true;
    for (size_t axis = 0; axis < guest_.axes.size(); ++axis) {
      variables_[axis].value_or(0).for_each_atom([&](const Atom& atom) {
        does &= atom.kind != Atom::Kind::loop ||
                host_.axes[atom.axis].is_outer() == guest_.axes[axis].is_outer();
      });
    }
    return does;
  }

  bool link_the_rest() {
    if (guest_.kind == Nest::Kind::reduction) {
      return link(unused(true), unmapped(true)) && link(unused(false), unmapped(false)) &&
             follows_roles();
    }
    // A pointwise guest runs once for each result of the host, or once for each term.
    const Atoms inner = unused(false);
    const auto inner_count = std::ranges::count(host_.axes, false, &Axis::is_outer);
    const bool is_per_result = std::ssize(inner) == inner_count;
    if (is_per_result && (host_.kind != Nest::Kind::scan || inner.empty()) &&
        link(unused(true), unmapped(true)))
      return true;
    Atoms rest = unused(true);
    rest.insert(rest.end(), inner.begin(), inner.end());
    return !host_.is_product() && link(rest, unmapped(true));
  }

  const Nest& host_;
  const Nest& guest_;
  std::vector<bool> is_used_;
  std::vector<std::optional<Index>> variables_;
};

bool is_same_element(const Access& a, const Access& b) {
  return a.type == b.type && a.index == b.index && !a.is_guarded && !b.is_guarded;
}

// Both nests have the same axes.
std::optional<std::vector<Store>> join_stores(const Nest& earlier, Nest later) {
  const std::vector<Access> before = earlier.accesses();
  for (const Access& second : later.accesses()) {
    for (const Access& first : before) {
      if (first.storage == second.storage && (first.store != nullptr || second.store != nullptr) &&
          !is_same_element(first, second))
        return std::nullopt;
    }
  }
  Rewriter forward({}, [&](const Value* load) {
    const auto store = std::ranges::find(earlier.stores, load->storage, &Store::storage);
    return store == earlier.stores.end() ? load : store->value;
  });
  later.rewrite(forward);
  std::vector<Store> stores = earlier.stores;
  std::erase_if(stores, [&](const Store& store) {
    return std::ranges::count(later.stores, store.storage, &Store::storage) > 0;
  });
  stores.insert(stores.end(), later.stores.begin(), later.stores.end());
  return stores;
}

bool can_host(const Nest& host, const Nest& guest) {
  if (guest.kind == Nest::Kind::reduction) return host.kind == Nest::Kind::reduction;
  // An atomic addition must run exactly once in each iteration of its own nest.
  if (host.kind != Nest::Kind::pointwise &&
      std::ranges::count(guest.stores, "add", &Store::update) > 0)
    return false;
  return guest.kind == Nest::Kind::pointwise && host.kind != Nest::Kind::sort &&
         host.kind != Nest::Kind::table && host.kind != Nest::Kind::opaque;
}

std::optional<Nest> merge_into(const Nest& host, const Nest& guest, bool is_host_earlier) {
  if (!can_host(host, guest) || (host.is_product() && !is_host_earlier)) return std::nullopt;
  std::vector<Indices> tried;
  const std::vector<Access> host_accesses = host.accesses();
  for (const Access& theirs : guest.accesses()) {
    for (const Access& ours : host_accesses) {
      if (ours.storage != theirs.storage || (host.is_product() && ours.store == nullptr)) continue;
      // A shared scalar, such as a weight of one element, says nothing about the axes.
      if (ours.store == nullptr && theirs.store == nullptr && ours.index.is_size()) continue;
      const std::optional<Indices> variables = AxisMap(host, guest).find(ours.index, theirs.index);
      if (!variables || contains(tried, *variables)) continue;
      tried.push_back(*variables);
      Nest moved = guest;
      Rewriter rewriter(*variables);
      moved.rewrite(rewriter);
      const auto stores = is_host_earlier ? join_stores(host, moved) : join_stores(moved, host);
      if (!stores) continue;
      Nest merged = host;
      merged.stores = *stores;
      merged.add_nodes(guest.nodes);
      if (merged.kind == Nest::Kind::pointwise) merged.lead = merged.nodes.back();
      return merged;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Nest> merge(const Nest& earlier, const Nest& later) {
  // Splitting an axis costs a division, so of two pointwise nests the one with more axes hosts.
  const bool prefers_later =
      earlier.kind == Nest::Kind::pointwise && later.axes.size() > earlier.axes.size();
  for (const bool is_host_earlier : {!prefers_later, prefers_later}) {
    std::optional<Nest> merged =
        is_host_earlier ? merge_into(earlier, later, true) : merge_into(later, earlier, false);
    if (merged) return merged;
  }
  return std::nullopt;
}

}  // namespace precast::compiler

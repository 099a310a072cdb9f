#include "compiler/schedule/tile_reductions.hpp"

#include <set>

namespace precast::compiler {
namespace {

constexpr int64_t largest_group = 128;
// No tile is narrower than this. A larger group may force fewer tiles on a small product.
constexpr int64_t free_group = 16;

std::set<size_t> axes_in(const Index& index) {
  std::set<size_t> axes;
  index.for_each_atom([&](const Atom& atom) {
    if (atom.kind == Atom::Kind::loop) axes.insert(atom.axis);
  });
  return axes;
}

// Returns the product's loop variables with which it stores the element at `position`. Returns
// nothing unless it stores each of the storage's elements once.
std::optional<Indices> variables_storing(const Nest& nest, const Index& elements,
                                         const Index& position) {
  auto strides = nest.stores[0].index.strides();
  std::ranges::sort(strides, std::greater(),
                    [](const auto& each) { return each.second.typical(); });
  Indices extents;
  Index dense;
  for (const auto& [term, stride] : strides) {
    if (term.atoms[0]->kind != Atom::Kind::loop) return std::nullopt;
    extents.push_back(term.atoms[0]->extent);
    dense = dense * extents.back() + term.atoms[0]->index();
  }
  if (dense != nest.stores[0].index || product(extents) != elements) return std::nullopt;
  const Indices coordinates = split_position(position, extents);
  Indices variables(nest.axes.size());
  for (size_t i = 0; i < strides.size(); ++i)
    variables[strides[i].first.atoms[0]->axis] = coordinates[i];
  return variables;
}

// Gives each axis of the reduction the role of the product's axes that it moves along.
bool take_roles(Nest& fused, const Nest& host, const Indices& variables) {
  std::vector<std::set<Role>> roles(fused.axes.size());
  for (size_t axis = 0; axis < variables.size(); ++axis) {
    for (const size_t own : axes_in(variables[axis])) roles[own].insert(host.axes[axis].role);
  }
  for (size_t axis = 0; axis < roles.size(); ++axis) {
    if (roles[axis].size() != 1) return false;
    Axis& own = fused.axes[axis];
    own = {own.extent, *roles[axis].begin(), !own.is_outer()};
  }
  return true;
}

bool groups_fit_tiles(const Nest& fused, int64_t most) {
  std::set<Role> roles;
  Index count = 1;
  for (const Axis& axis : fused.axes) {
    if (!axis.is_grouped) continue;
    roles.insert(axis.role);
    count = count * axis.extent;
  }
  const int64_t size = count.constant().value_or(INT64_MAX);
  return roles.size() == 1 && !roles.contains(Role::batch) && size <= most &&
         (std::has_single_bit(static_cast<uint64_t>(size)) ||
          fused.extent_of(*roles.begin()) == count);
}

bool has_plain_reductions(const Nest& nest) {
  const auto wants_position = [](const Value* value) {
    return value->kind == Value::Kind::combine && value->operands.size() > 1;
  };
  return std::ranges::none_of(nest.values(), wants_position) &&
         std::ranges::all_of(nest.stores, &std::string::empty, &Store::update);
}

// `read` is the reduction's only access to what the product stores.
std::optional<Nest> fuse_pair(const Nest& host, const Nest& reduction, const Access& read,
                              const Index& elements, const Chip& chip) {
  const Store& stored = host.stores[0];
  if (host.domain != nullptr || stored.guard != nullptr || read.is_guarded ||
      read.type != stored.value->type || !values_in(read.index).empty() ||
      !has_plain_reductions(reduction))
    return std::nullopt;
  const bool is_large = elements.typical() >= chip.sm_count * chip.capacity;
  // Where windows overlap, the product is computed several times. A small one can afford a third
  // more.
  if ((reduction.extent_of(Role::row) * reduction.extent_of(Role::reduced)).typical() >
      elements.typical() * (is_large ? 3 : 4) / 3)
    return std::nullopt;
  std::optional<Indices> variables = variables_storing(host, elements, read.index);
  Nest fused = reduction;
  if (!variables || !take_roles(fused, host, *variables) ||
      !groups_fit_tiles(fused, is_large ? largest_group : free_group))
    return std::nullopt;

  for (size_t axis = 0; axis < host.axes.size(); ++axis) {
    if (!host.axes[axis].is_outer())
      (*variables)[axis] = fused.add_axis(host.axes[axis].extent, host.axes[axis].role);
  }
  const Value* value = Rewriter(*variables)(stored.value);
  Rewriter forward(
      {}, [&](const Value* load) { return load->storage == stored.storage ? value : load; });
  fused.rewrite(forward);
  for (Store& store : fused.stores) {
    store.is_per_group = std::ranges::none_of(
        axes_in(store.index), [&](size_t axis) { return fused.axes[axis].is_grouped; });
  }
  fused.kind = host.kind;
  fused.lead = host.lead;
  fused.add_nodes(host.nodes);
  return fused;
}

// A pointwise nest may read a few chunks of a product's result, such as the gates of a recurrent
// cell. This returns it as a reduction over those chunks, in which each sum picks out one of them.
std::optional<Nest> as_reduction_over_chunks(const Nest& nest, size_t storage) {
  Values loads = nest.values();
  std::erase_if(loads, [&](const Value* each) {
    return each->kind != Value::Kind::load || each->storage != storage;
  });
  std::ranges::sort(loads, {}, [](const Value* each) { return each->index.offset().range().low; });
  const int64_t count = std::ssize(loads);
  if (count < 2 || count > 4 || register_type(loads[0]->type) != data_type("fp32"))
    return std::nullopt;
  const Index distance = loads[1]->index - loads[0]->index;
  for (int64_t chunk = 0; const Value* load : loads) {
    if (!distance.is_size() || !load->operands.empty() || load->type != loads[0]->type ||
        load->index != loads[0]->index + distance * chunk++)
      return std::nullopt;
  }
  Nest result = nest;
  result.kind = Nest::Kind::reduction;
  const Index chunk = result.add_axis(count == 2 ? 2 : 4, Role::reduced);
  Value terms = *loads[0];
  terms.index = terms.index + remainder(chunk, count) * distance;
  // The sum is of bits, so it keeps the sign of a zero.
  const auto bitcast = [](const Value* value, const char* type) {
    return make_value({.kind = Value::Kind::bitcast, .type = data_type(type), .operands = {value}});
  };
  const Value* bits = bitcast(cast_value(make_value(terms), data_type("fp32")), "i32");
  Rewriter pick({}, [&](const Value* load) {
    if (load->storage != storage) return load;
    const Value* own = index_value(std::ranges::find(loads, load) - loads.begin());
    const Value* picked = call_value("where", {call_value("eq", {index_value(chunk), own}), bits,
                                               number_value(expr::Expr(), bits->type)});
    const Value* sum = make_value({.kind = Value::Kind::combine,
                                   .type = bits->type,
                                   .operands = {picked},
                                   .function = "sum",
                                   .node = nest.lead});
    return cast_value(bitcast(sum, "fp32"), load->type);
  });
  result.rewrite(pick);
  return result;
}

// Returns the host with the reader of its result fused into it.
std::optional<Nest> fuse_reader(const Nest& host, const Nest& reader, const Index& elements,
                                const Chip& chip) {
  const size_t storage = host.stores[0].storage;
  std::optional<Nest> reduction = reader;
  if (reader.kind == Nest::Kind::pointwise) {
    // A large product gains less from this than from plain rows of weights.
    if (elements.typical() >= chip.sm_count * chip.capacity) return std::nullopt;
    reduction = as_reduction_over_chunks(reader, storage);
  }
  if (!reduction) return std::nullopt;
  std::vector<Access> reads = reduction->accesses();
  std::erase_if(reads, [&](const Access& each) { return each.storage != storage; });
  return reads.size() == 1 ? fuse_pair(host, *reduction, reads[0], elements, chip) : std::nullopt;
}

// By storage.
std::vector<size_t> count_accesses(const std::vector<Nest>& nests, const Graph& graph) {
  std::vector<size_t> counts(graph.storages.size());
  for (const Nest& nest : nests) {
    for (const Access& access : nest.accesses()) ++counts[access.storage];
    if (nest.kind != Nest::Kind::opaque) continue;
    for (const size_t storage : graph.nodes[nest.lead].reads()) ++counts[storage];
  }
  return counts;
}

}  // namespace

void reduce_in_tiles(std::vector<Nest>& nests, const Graph& graph, const Chip& chip) {
  const std::vector<size_t> access_counts = count_accesses(nests, graph);
  std::vector<std::optional<size_t>> last_writers(graph.storages.size());
  for (size_t position = 0; position < nests.size(); ++position) {
    Nest& nest = nests[position];
    for (const Store& store : nest.stores) last_writers[store.storage] = position;
    if (nest.kind == Nest::Kind::opaque) {
      for (const size_t storage : graph.nodes[nest.lead].writes()) last_writers[storage] = position;
    }
    if (nest.kind != Nest::Kind::reduction && nest.kind != Nest::Kind::pointwise) continue;
    const std::vector<Access> accesses = nest.accesses();
    for (const Access& read : accesses) {
      const Storage& storage = graph.storages[read.storage];
      const std::optional<size_t> writer = last_writers[read.storage];
      const auto own =
          static_cast<size_t>(std::ranges::count(accesses, read.storage, &Access::storage));
      if (!writer || access_counts[read.storage] != 1 + own || storage.is_visible) continue;
      Nest& host = nests[*writer];
      if ((host.kind != Nest::Kind::matmul && host.kind != Nest::Kind::convolution) ||
          host.stores.size() != 1 || host.has_groups())
        continue;
      // The product moves down to the reduction, so nothing up to there may change its operands.
      const auto has_changed = [&](const Access& each) {
        return each.store == nullptr && last_writers[each.storage] >= writer;
      };
      if (std::ranges::any_of(host.accesses(), has_changed)) continue;
      if (std::optional<Nest> fused = fuse_reader(host, nest, storage.elements, chip)) {
        nest = std::move(*fused);
        host.stores.clear();
        break;
      }
    }
  }
  std::erase_if(nests, [](const Nest& nest) { return nest.is_product() && nest.stores.empty(); });
}

}  // namespace precast::compiler

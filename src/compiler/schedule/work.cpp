#include "compiler/schedule/work.hpp"

#include <fmt/format.h>

#include "compiler/loops/lower.hpp"
#include "compiler/schedule/access.hpp"

namespace precast::compiler {
namespace {

using expr::Expr;
using expr::Op;

// In floats, because a product of all extents may not fit in 64 bits.
Expr times(const Expr& count, const Index& factor) {
  return Expr::make(Op::multiply, {count, Expr::make(Op::to_float, {factor.formula()})});
}

// Each storage counts once for its loads and once for its stores.
Expr bytes_of(const Nest& nest, const Graph& graph) {
  std::map<std::pair<size_t, bool>, Expr> moved;
  for (const Access& access : nest.accesses()) {
    Expr elements = Expr::literal(1.0);
    for (size_t axis = 0; axis < nest.axes.size(); ++axis) {
      if (step_along(access.index, axis) != 0) elements = times(elements, nest.axes[axis].extent);
    }
    const auto [entry, is_new] =
        moved.try_emplace({access.storage, access.store != nullptr}, elements);
    if (!is_new) entry->second = Expr::make(Op::add, {entry->second, elements});
  }
  Expr bytes = Expr::literal(0.0);
  for (const auto& [key, elements] : moved) {
    const Storage& storage = graph.storages[key.first];
    const Expr different =
        Expr::make(Op::min, {elements, times(Expr::literal(1.0), storage.elements)});
    bytes = Expr::make(Op::add, {bytes, times(different, storage.type->bytes)});
  }
  return bytes;
}

Expr flops_of(const Nest& nest, const Node& lead) {
  const auto* attention = lead.as<messages::graph::Attention>();
  Expr flops = Expr::literal(!nest.is_product()                             ? 0.0
                             : attention != nullptr && attention->is_causal ? 1.0
                                                                            : 2.0);
  for (const Role role : {Role::batch, Role::row, Role::reduced})
    flops = times(flops, nest.extent_of(role));
  const Index columns = nest.extent_of(Role::column);
  const Index second = nest.extent_of(Role::second);
  return times(flops, attention != nullptr ? columns + second : columns * second);
}

// Returns the loops of an operation whose template writes a whole kernel.
Nest loops_of(const Nest& opaque, const Graph& graph) {
  Graph alone{graph.sizes, {}, {graph.nodes[opaque.lead]}};
  alone.nodes[0].candidates.clear();
  Nest nest = lower(alone, 0);
  nest.lead = opaque.lead;
  nest.nodes = opaque.nodes;
  return nest;
}

}  // namespace

messages::trace::Work work_of(const std::vector<const Nest*>& nests, const Graph& graph) {
  Expr bytes = Expr::literal(0.0);
  Expr flops = bytes;
  std::vector<size_t> nodes;
  for (const Nest* given : nests) {
    const Nest nest = given->kind == Nest::Kind::opaque ? loops_of(*given, graph) : *given;
    bytes = Expr::make(Op::add, {bytes, bytes_of(nest, graph)});
    flops = Expr::make(Op::add, {flops, flops_of(nest, graph.nodes[nest.lead])});
    nodes.insert(nodes.end(), nest.nodes.begin(), nest.nodes.end());
  }
  messages::trace::Work work{bytes.text(), flops.text(), {}};
  for (const size_t node : nodes) {
    const std::optional<messages::Place>& place = graph.nodes[node].operation().place;
    if (!place) continue;
    std::string line =
        fmt::format("{}:{}", place->file.substr(place->file.rfind('/') + 1), place->line);
    if (!contains(work.lines, line)) work.lines.push_back(std::move(line));
  }
  return work;
}

}  // namespace precast::compiler

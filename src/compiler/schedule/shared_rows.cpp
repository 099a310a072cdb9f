#include "compiler/schedule/shared_rows.hpp"

#include "compiler/loops/lower.hpp"
#include "compiler/passes/builder.hpp"
#include "compiler/schedule/access.hpp"
#include "compiler/schedule/templates.hpp"

namespace precast::compiler {
namespace {

Values reductions_of(const Nest& nest) {
  Values values = nest.values();
  std::erase_if(values, [](const Value* each) { return each->kind != Value::Kind::combine; });
  return values;
}

}  // namespace

bool should_share_rows(const Nest& nest, const Chip& chip) {
  if (nest.kind != Nest::Kind::reduction || !chip.can_share(nest.extent_of(Role::reduced)))
    return false;
  const Values reductions = reductions_of(nest);
  const std::vector<Access> accesses = nest.accesses();
  // A block that has waited too long computes the other parts itself, so they must still be there.
  const auto is_overwritten = [&](const Access& each) {
    return each.store == nullptr &&
           std::ranges::count(nest.stores, each.storage, &Store::storage) > 0;
  };
  // Sharing saves a second read of the row, which only a store after the last reduction needs.
  const auto stores_terms = [&](const Store& store) {
    return fastest_axis(nest, store.index, Role::reduced).has_value() &&
           contains(all_values({store.value}), reductions.back());
  };
  // An access such as that to a group norm's weights takes so many registers that too few blocks
  // would run together.
  const auto skips_axes = [&](const Access& each) {
    std::set<bool> moves;
    for (size_t axis = 0; axis < nest.axes.size(); ++axis) {
      if (nest.axes[axis].role == Role::reduced) moves.insert(depends_on(each.index, axis));
    }
    return moves.size() > 1;
  };
  return !reductions.empty() && std::ranges::any_of(nest.stores, stores_terms) &&
         std::ranges::none_of(accesses, skips_axes) &&
         std::ranges::count(reductions, data_type("fp32"), &Value::type) ==
             std::ssize(reductions) &&
         std::ranges::none_of(accesses, is_overwritten) && preferred_form(nest) == form::row;
}

Nest add_meeting(Nest& nest, Graph& graph) {
  const DataType* type = data_type("i32");
  Builder builder(graph, graph.nodes[nest.lead]);
  const View words = builder.allocate(
      type, {nest.extent_of(Role::row) * std::ssize(reductions_of(nest)) * most_row_parts}, {});
  builder.emit(messages::graph::Pointwise{"copy", "i32"}, words, {number_of(Index(0), type)});
  graph.storages[words.storage].name = "meeting";
  nest.meeting = words.storage;
  return lower(graph, graph.nodes.size() - 1);
}

}  // namespace precast::compiler

#include "compiler/loops/nest.hpp"

#include <algorithm>

namespace precast::compiler {

Index Nest::add_axis(const Index& extent, Role role) {
  if (extent == 1) return 0;
  axes.push_back({extent, role});
  return variable(axes.size() - 1);
}

Index Nest::extent_of(Role role) const {
  Index count = 1;
  for (const Axis& axis : axes) {
    if (axis.role == role) count = count * axis.extent;
  }
  return count;
}

Values Nest::values() const {
  Values roots{domain};
  for (const Store& store : stores) {
    for (const Value* value : values_in(store.index)) roots.push_back(value);
    roots.insert(roots.end(), {store.guard, store.value});
  }
  return all_values(roots);
}

const Value* Nest::combination() const {
  const Values all = values();
  return *std::ranges::find_if(all, [&](const Value* value) {
    return value->kind == Value::Kind::combine && value->node == lead;
  });
}

std::vector<Access> Nest::accesses() const {
  std::vector<Access> all;
  for (const Value* value : values()) {
    if (value->kind == Value::Kind::load)
      all.push_back({value->storage, value->type, value->index, !value->operands.empty(), nullptr});
  }
  for (const Store& store : stores)
    all.push_back({store.storage, store.value->type, store.index, !store.update.empty(), &store});
  return all;
}

void Nest::rewrite(Rewriter& rewriter) {
  domain = rewriter(domain);
  for (Store& store : stores) {
    store.index = rewriter(store.index);
    store.value = rewriter(store.value);
    store.guard = both(rewriter(store.guard), nullptr);
  }
}

void Nest::add_nodes(const std::vector<size_t>& more) {
  std::vector<size_t> all;
  std::ranges::set_union(nodes, more, std::back_inserter(all));
  nodes = std::move(all);
}

}  // namespace precast::compiler

#include "compiler/schedule/fuse.hpp"

#include "compiler/schedule/inlining.hpp"
#include "compiler/schedule/merge.hpp"

namespace precast::compiler {
namespace {

// This keeps a kernel readable and quick to compile, and the time for fusing linear.
constexpr size_t most_nodes = 256;
constexpr size_t most_stores = 48;

// Takes the nests in order. Each joins an earlier group if it can, or else starts a new one.
class Grouper {
 public:
  explicit Grouper(const Graph& graph) : graph_(graph), users_(graph.storages.size()) {}

  void add(Nest nest) {
    const Effects effects = effects_of(nest, graph_);
    std::set<size_t> needs;
    std::set<size_t> neighbours;
    for (const size_t storage : effects.reads) {
      const Users& users = users_[storage];
      if (users.writer) needs.insert(current(*users.writer));
      if (!users.readers.empty()) neighbours.insert(current(users.readers.back()));
    }
    for (const size_t storage : effects.writes) {
      if (const auto writer = users_[storage].writer) needs.insert(current(*writer));
      for (const size_t reader : users_[storage].readers) needs.insert(current(reader));
    }
    // It may move up as far as the last group that it needs.
    const size_t earliest = needs.empty() ? 0 : *needs.rbegin();
    std::vector<size_t> hosts(neighbours.lower_bound(earliest), neighbours.end());
    if (!needs.empty()) hosts.insert(hosts.begin(), earliest);
    const auto host = std::ranges::find_if(hosts, [&](size_t group) {
      return try_merge(groups_[group].nest, nest, groups_[group].nest);
    });
    const size_t place = host == hosts.end() ? groups_.size() : *host;
    if (host == hosts.end()) groups_.push_back({std::move(nest), place});

    needs.erase(place);
    for (const size_t needed : needs) groups_[needed].dependents.insert(place);
    for (const size_t storage : effects.reads) users_[storage].readers.push_back(place);
    for (const size_t storage : effects.writes) users_[storage] = {place};
    for (auto needed = needs.rbegin(); needed != needs.rend(); ++needed) pull_down(*needed, place);
  }

  std::vector<Nest> finish() {
    std::vector<Nest> nests;
    for (size_t i = 0; i < groups_.size(); ++i) {
      if (groups_[i].joined == i) nests.push_back(std::move(groups_[i].nest));
    }
    return nests;
  }

 private:
  struct Group {
    Nest nest;
    size_t joined;  // the later group that it has become a part of, or else itself
    std::set<size_t> dependents{};
  };

  // The group that last wrote a storage, and those that have read it since.
  struct Users {
    std::optional<size_t> writer{};
    std::vector<size_t> readers{};
  };

  [[nodiscard]] size_t current(size_t group) const {
    while (groups_[group].joined != group) group = groups_[group].joined;
    return group;
  }

  static bool try_merge(const Nest& earlier, const Nest& later, Nest& result) {
    if (earlier.nodes.size() + later.nodes.size() > most_nodes ||
        earlier.stores.size() + later.stores.size() > most_stores)
      return false;
    std::optional<Nest> merged = merge(earlier, later);
    if (merged) result = std::move(*merged);
    return merged.has_value();
  }

  // An earlier group may move down into a later one, unless a group between them needs it.
  void pull_down(size_t earlier, size_t later) {
    Group& group = groups_[earlier];
    const auto is_between = [&](size_t dependent) {
      return current(dependent) < later && current(dependent) != earlier;
    };
    if (std::ranges::any_of(group.dependents, is_between) ||
        !try_merge(group.nest, groups_[later].nest, groups_[later].nest))
      return;
    group.joined = later;
    groups_[later].dependents.merge(group.dependents);
  }

  const Graph& graph_;
  std::vector<Group> groups_;
  std::vector<Users> users_;  // by storage
};

}  // namespace

Effects effects_of(const Nest& nest, const Graph& graph) {
  Effects effects;
  for (const Access& access : nest.accesses())
    (access.store != nullptr ? effects.writes : effects.reads).insert(access.storage);
  if (nest.meeting) effects.writes.insert(*nest.meeting);
  if (nest.kind != Nest::Kind::opaque) return effects;
  const Node& node = graph.nodes[nest.lead];
  for (const size_t storage : node.reads()) effects.reads.insert(storage);
  effects.writes = node.is_foreign() ? effects.reads : std::set{node.result.storage};
  return effects;
}

void remove_dead_stores(std::vector<Nest>& nests, const Graph& graph) {
  std::vector<bool> is_read;
  for (const Storage& storage : graph.storages) is_read.push_back(storage.is_visible);
  for (auto nest = nests.rbegin(); nest != nests.rend(); ++nest) {
    std::erase_if(nest->stores, [&](const Store& store) { return !is_read[store.storage]; });
    for (const size_t storage : effects_of(*nest, graph).reads) is_read[storage] = true;
  }
  std::erase_if(nests, [](const Nest& nest) {
    return nest.stores.empty() && nest.kind != Nest::Kind::opaque;
  });
}

StorageUses::StorageUses(const std::vector<Nest>& nests, const Graph& graph)
    : readers(graph.storages.size()), writers(readers) {
  for (size_t position = 0; position < nests.size(); ++position) {
    const Effects effects = effects_of(nests[position], graph);
    for (const size_t storage : effects.reads) readers[storage].push_back(position);
    for (const size_t storage : effects.writes) writers[storage].push_back(position);
  }
}

bool StorageUses::is_any_written(const std::set<size_t>& storages, size_t first,
                                 size_t last) const {
  return std::ranges::any_of(storages, [&](size_t storage) {
    const auto writer = std::ranges::lower_bound(writers[storage], first);
    return writer != writers[storage].end() && *writer <= last;
  });
}

std::vector<Nest> fuse(Graph& graph) {
  std::vector<Nest> nests = lower_and_inline(graph);
  remove_dead_stores(nests, graph);
  Grouper grouper(graph);
  for (Nest& nest : nests) grouper.add(std::move(nest));
  nests = grouper.finish();
  remove_dead_stores(nests, graph);
  return nests;
}

}  // namespace precast::compiler

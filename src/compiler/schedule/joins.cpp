#include "compiler/schedule/joins.hpp"

#include "compiler/schedule/fuse.hpp"

namespace precast::compiler {
namespace {

// These keep a launch's parameters few, and its kernel quick to compile.
constexpr size_t most_members = 16;
constexpr size_t most_siblings = 4;
constexpr size_t most_storages = 96;

// Whether two stores can be shown never to meet, because each has its own part of every row.
bool are_apart(const Store& a, const Store& b) {
  if (a.value->type != b.value->type || !a.index.is_nonnegative() || !b.index.is_nonnegative())
    return false;
  return std::ranges::any_of(a.index.strides(), [&](const auto& each) {
    if (each.second.constant().value_or(0) <= 1) return false;
    const Interval own = remainder(a.index, each.second).range();
    const Interval other = remainder(b.index, each.second).range();
    return own.high < other.low || other.high < own.low;
  });
}

class Joiner {
 public:
  Joiner(const Graph& graph, const TileTarget& target)
      : graph_(graph), most_blocks_(8 * target.sm_count), users_(graph.storages.size()) {}

  void add(size_t member, const Nest& nest, const Tiled* tiled) {
    const Effects effects = effects_of(nest, graph_);
    size_t earliest = 0;
    for (const size_t storage : effects.reads)
      earliest = std::max(earliest, users_[storage].after_write);
    for (const size_t storage : effects.writes) {
      const Users& users = users_[storage];
      const size_t after_write = users.after_write - (writes_beside(nest, storage) ? 1 : 0);
      earliest = std::max({earliest, after_write, users.after_reads});
    }
    const size_t place = (tiled != nullptr ? find_host(*tiled, effects, earliest) : std::nullopt)
                             .value_or(launches_.size());
    if (place == launches_.size()) launches_.push_back({tiled});
    Joined& launch = launches_[place];
    launch.members.push_back(member);
    launch.storages += effects.reads.size() + effects.writes.size();
    if (tiled != nullptr) launch.blocks += tiled->program_count().typical();
    if (tiled != nullptr && is_small(*tiled)) open_.insert(place);
    if (launch.members.size() >= most_members || launch.storages >= most_storages)
      open_.erase(place);
    for (const size_t storage : effects.reads)
      users_[storage].after_reads = std::max(users_[storage].after_reads, place + 1);
    for (const size_t storage : effects.writes) {
      if (std::exchange(users_[storage].after_write, place + 1) != place + 1)
        users_[storage].stores.clear();
    }
    for (const Store& store : nest.stores) users_[store.storage].stores.push_back(&store);
  }

  std::vector<std::vector<size_t>> finish() {
    std::vector<std::vector<size_t>> all;
    for (Joined& launch : launches_) all.push_back(std::move(launch.members));
    return all;
  }

 private:
  struct Joined {
    const Tiled* first;
    std::vector<size_t> members{};
    size_t storages = 0;
    int64_t blocks = 0;
  };

  // The positions after the last launch that writes a storage, and after the last that reads it.
  struct Users {
    size_t after_write = 0;
    size_t after_reads = 0;
    std::vector<const Store*> stores{};  // of that last launch, unless it is opaque
  };

  // Whether the nest may share the last launch that writes the storage, as the products of the
  // keys and of the values do when they write to one cache.
  [[nodiscard]] bool writes_beside(const Nest& nest, size_t storage) const {
    const std::vector<const Store*>& others = users_[storage].stores;
    const auto is_apart = [&](const Store& own) {
      return own.storage != storage || std::ranges::all_of(others, [&](const Store* other) {
               return are_apart(own, *other);
             });
    };
    return nest.kind != Nest::Kind::opaque && nest.meeting != storage && !others.empty() &&
           std::ranges::all_of(nest.stores, is_apart);
  }

  [[nodiscard]] bool is_small(const Tiled& tiled) const {
    return tiled.nest.kind == Nest::Kind::pointwise &&
           tiled.program_count().typical() <= most_blocks_;
  }

  [[nodiscard]] bool are_siblings(const Joined& launch, const Tiled& tiled) const {
    const Tiled* first = launch.first;
    const Nest::Kind kind = tiled.nest.kind;
    if (first == nullptr || first->nest.kind != kind || launch.members.size() >= most_siblings ||
        first->is_persistent || tiled.is_persistent)
      return false;
    if (kind == Nest::Kind::reduction)
      return first->form == tiled.form && !tiled.nest.meeting &&
             first->size(Role::reduced) == tiled.size(Role::reduced);
    // Larger products fill the chip by themselves.
    return (kind == Nest::Kind::matmul || kind == Nest::Kind::convolution) &&
           first->warps == tiled.warps &&
           launch.blocks + tiled.program_count().typical() <= most_blocks_;
  }

  [[nodiscard]] std::optional<size_t> find_host(const Tiled& tiled, const Effects& effects,
                                                size_t earliest) const {
    if (is_small(tiled)) {
      const auto host = open_.lower_bound(earliest);
      return host == open_.end() ? std::nullopt : std::optional(*host);
    }
    for (const size_t storage : effects.reads) {
      const size_t after = users_[storage].after_reads;
      if (after > earliest && are_siblings(launches_[after - 1], tiled)) return after - 1;
    }
    return std::nullopt;
  }

  const Graph& graph_;
  int64_t most_blocks_;
  std::vector<Users> users_;  // by storage
  std::vector<Joined> launches_;
  std::set<size_t> open_;  // the launches of small nests that have room for another
};

}  // namespace

std::vector<std::vector<size_t>> join_launches(const std::vector<const Nest*>& nests,
                                               const std::vector<std::optional<Tiled>>& tiles,
                                               const Graph& graph, const TileTarget& target) {
  const bool can_join = !is_ascend(target) && target.backend == "triton";
  Joiner joiner(graph, target);
  for (size_t i = 0; i < nests.size(); ++i) {
    const std::optional<Tiled>& tiled = tiles[i];
    joiner.add(i, *nests[i], can_join && tiled ? &*tiled : nullptr);
  }
  return joiner.finish();
}

}  // namespace precast::compiler

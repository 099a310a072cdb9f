#include "fusion/fuse.hpp"

#include <map>
#include <numeric>

namespace precast::fusion {
namespace {

using Role = Operation::Role;
using AxisMap = std::vector<int>;  // from one group's axes to another's; -1 if not yet matched

bool may_conflict(const View& a, const View& b) {
  const bool are_disjoint = a.part >= 0 && b.part >= 0 && a.part != b.part;
  return a.storage == b.storage && (a.is_written || b.is_written) && !are_disjoint;
}

class Fuser {
 public:
  explicit Fuser(Graph& graph) : graph_(graph) {}

  void run() {
    for (Group& next : std::exchange(graph_.groups, {})) {
      graph_.groups.push_back(std::move(next));
      for (std::optional<size_t> at = graph_.groups.size() - 1; at;) at = join_with_earlier(*at);
    }
  }

 private:
  [[nodiscard]] const Operation& operation_of(const Member& member) const {
    return graph_.operations[member.operation];
  }

  // With strides along the group's axes.
  [[nodiscard]] std::vector<View> views_of(const Group& group) const {
    std::vector<View> views;
    for (const Member& member : group.members) {
      for (const View& own : operation_of(member).views) {
        View& view = views.emplace_back(own);
        view.strides.assign(group.sizes.size(), "0");
        for (size_t axis = 0; axis < member.axes.size(); ++axis) {
          if (member.axes[axis] >= 0)
            view.strides[static_cast<size_t>(member.axes[axis])] = own.strides[axis];
        }
      }
    }
    return views;
  }

  [[nodiscard]] bool conflict(const Group& first, const Group& second) const {
    const std::vector<View> theirs = views_of(second);
    for (const View& view : views_of(first)) {
      if (std::any_of(theirs.begin(), theirs.end(),
                      [&](const View& other) { return may_conflict(view, other); }))
        return true;
    }
    return false;
  }

  // Matches the axes along which two views of one storage have the same size and stride. Axes
  // that the views do not move along are then matched by size.
  static std::optional<AxisMap> match_axes(const Group& first, const View& ours,
                                           const Group& second, const View& theirs) {
    AxisMap map(first.sizes.size(), -1);
    for (const bool is_by_stride : {true, false}) {
      for (size_t axis = 0; axis < map.size(); ++axis) {
        if ((ours.strides[axis] != "0") != is_by_stride) continue;
        for (size_t other = 0; other < second.sizes.size() && map[axis] < 0; ++other) {
          if (first.sizes[axis] == second.sizes[other] &&
              ours.strides[axis] == theirs.strides[other] &&
              !contains(map, static_cast<int>(other)))
            map[axis] = static_cast<int>(other);
        }
        if (is_by_stride && map[axis] < 0) return std::nullopt;
      }
    }
    return map;
  }

  [[nodiscard]] std::vector<AxisMap> axis_maps_to_try(const Group& first,
                                                      const Group& second) const {
    std::vector<AxisMap> maps;
    bool shares_memory = false;
    const std::vector<View> theirs = views_of(second);
    for (const View& ours : views_of(first)) {
      for (const View& other : theirs) {
        shares_memory |= ours.storage == other.storage;
        if (!may_conflict(ours, other) || !ours.is_written || ours.is_indirect || other.is_indirect)
          continue;
        if (const auto map = match_axes(first, ours, second, other); map && !contains(maps, *map))
          maps.push_back(*map);
      }
    }
    // Independent groups of equal size are also joined, so that a shared input is read once.
    if (shares_memory && first.sizes == second.sizes &&
        operation_of(first.members[graph_.lead_of(first)]).role != Role::product) {
      maps.emplace_back(first.sizes.size());
      std::iota(maps.back().begin(), maps.back().end(), 0);
    }
    return maps;
  }

  static Group joined(const Group& first, Group second, AxisMap map) {
    for (size_t axis = 0; axis < map.size(); ++axis) {
      if (map[axis] >= 0) continue;
      map[axis] = static_cast<int>(second.sizes.size());
      second.sizes.push_back(first.sizes[axis]);
    }
    for (Member member : first.members) {
      for (int& axis : member.axes) axis = axis < 0 ? -1 : map[static_cast<size_t>(axis)];
      second.members.push_back(std::move(member));
    }
    std::sort(second.members.begin(), second.members.end(),
              [](const Member& a, const Member& b) { return a.operation < b.operation; });
    return second;
  }

  // A group is race-free if each element that it writes is read and written by one thread block
  // only.
  [[nodiscard]] bool is_race_free(const Group& group) const {
    const std::vector<View> views = views_of(group);
    for (auto a = views.begin(); a != views.end(); ++a) {
      for (auto b = a + 1; b != views.end(); ++b) {
        const bool is_same = !a->is_indirect && !b->is_indirect && a->offset == b->offset &&
                             a->strides == b->strides;
        if (may_conflict(*a, *b) && (!is_same || (a->is_written && b->is_written))) return false;
      }
    }
    return true;
  }

  [[nodiscard]] bool fits_one_nest(const Group& group) const {
    const Member& lead = group.members[graph_.lead_of(group)];
    const auto reduced_by = [&](const Member& member) {
      std::set<int> axes;
      const Operation& operation = operation_of(member);
      if (operation.role == Role::foreign) return axes;
      for (const size_t axis : operation.traced().reduced) axes.insert(member.axes[axis]);
      return axes;
    };
    const std::set<int> reduced = reduced_by(lead);
    bool one_covers_all = false;
    for (const Member& member : group.members) {
      const Role role = operation_of(member).role;
      if (role == Role::foreign || role == Role::unfused ||
          (role == Role::product && &member != &lead))
        return false;
      if (role == Role::reduction && reduced_by(member) != reduced) return false;
      bool covers_all_axes = true;
      bool is_repeated = false;  // several thread blocks compute the same element
      for (int axis = 0; axis < static_cast<int>(group.sizes.size()); ++axis) {
        covers_all_axes &= contains(member.axes, axis);
        is_repeated |= !contains(member.axes, axis) && !reduced.contains(axis);
      }
      if ((role != Role::elementwise && !covers_all_axes) ||
          (is_repeated && graph_.escapes(member.operation, group)))
        return false;
      one_covers_all |= covers_all_axes;
    }
    return one_covers_all;
  }

  [[nodiscard]] bool can_move_past(size_t moved, size_t begin, size_t end) const {
    for (size_t between = begin; between < end; ++between) {
      if (conflict(graph_.groups[between], graph_.groups[moved])) return false;
    }
    return true;
  }

  // Joins the group at this index with an earlier one, if it can. Returns the new group's index.
  std::optional<size_t> join_with_earlier(size_t at) {
    constexpr size_t most_members = 96;
    std::vector<Group>& groups = graph_.groups;
    for (size_t earlier = at; earlier-- > 0;) {
      if (groups[earlier].members.size() + groups[at].members.size() > most_members) continue;
      for (const AxisMap& map : axis_maps_to_try(groups[earlier], groups[at])) {
        Group both = joined(groups[earlier], groups[at], map);
        if (!fits_one_nest(both) || !is_race_free(both) || common_nests(graph_, both).empty())
          continue;
        const bool moves_down = can_move_past(earlier, earlier + 1, at);
        if (!moves_down && !can_move_past(at, earlier + 1, at)) break;
        groups[moves_down ? at : earlier] = std::move(both);
        groups.erase(groups.begin() + static_cast<ptrdiff_t>(moves_down ? earlier : at));
        return moves_down ? at - 1 : earlier;
      }
    }
    return std::nullopt;
  }

  Graph& graph_;
};

}  // namespace

Strings common_nests(const Graph& graph, const Group& group) {
  std::map<std::string, std::set<size_t>> fitting;
  for (const Member& member : group.members) {
    for (const Candidate& candidate : graph.operations[member.operation].candidates) {
      for (const std::string& nest : candidate.fits) fitting[nest].insert(member.operation);
    }
  }
  std::erase_if(fitting,
                [&](const auto& each) { return each.second.size() < group.members.size(); });
  return map_to_strings(fitting, [](const auto& each) { return each.first; });
}

void fuse(Graph& graph) {
  Fuser(graph).run();
  for (const Group& group : graph.groups) {
    const Strings nests = common_nests(graph, group);
    for (const Member& member : group.members) {
      std::erase_if(graph.operations[member.operation].candidates, [&](const Candidate& candidate) {
        return std::find_first_of(nests.begin(), nests.end(), candidate.fits.begin(),
                                  candidate.fits.end()) == nests.end();
      });
    }
  }
}

}  // namespace precast::fusion

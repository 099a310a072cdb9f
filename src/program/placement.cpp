#include "program/placement.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

namespace precast {
namespace {

// The end of each range of bytes, by its start. Ranges that touch are merged.
using ByteRanges = std::map<double, double>;
using ByteRange = std::pair<double, double>;

void merge_range(ByteRanges& ranges, ByteRange added) {
  auto next = ranges.upper_bound(added.second);
  while (next != ranges.begin() && std::prev(next)->second >= added.first) {
    --next;
    added = {std::min(added.first, next->first), std::max(added.second, next->second)};
    next = ranges.erase(next);
  }
  ranges.insert(next, added);
}

// Which bytes are taken at which steps, as a segment tree over the steps. Two ranges of steps
// overlap if one of them holds the first step of the other.
class Occupancy {
 public:
  explicit Occupancy(size_t steps) : leaves_(steps), starting_(2 * steps), covering_(2 * steps) {}

  void take(const Allocation& allocation, const ByteRange& bytes) {
    for (const size_t node : nodes_above_start(allocation)) merge_range(starting_[node], bytes);
    for (const size_t node : nodes_within(allocation)) merge_range(covering_[node], bytes);
  }

  // The lowest offset that is free for the allocation's whole lifetime and avoids `taken`. If
  // memory is badly fragmented, only the gaps near the top are tried.
  [[nodiscard]] double lowest_gap(const Allocation& allocation,
                                  std::vector<ByteRange> taken) const {
    constexpr size_t most_ranges_of_a_node = 64;
    double offset = 0;
    const auto collect = [&](const ByteRanges& ranges) {
      size_t count = 0;
      for (auto range = ranges.rbegin(); range != ranges.rend() && range->second > offset;
           ++range) {
        if (++count > most_ranges_of_a_node) offset = range->second;
        taken.emplace_back(*range);
      }
    };
    for (const size_t node : nodes_above_start(allocation)) collect(covering_[node]);
    for (const size_t node : nodes_within(allocation)) collect(starting_[node]);
    std::erase_if(taken, [&](const ByteRange& range) { return range.second <= offset; });
    std::sort(taken.begin(), taken.end());
    for (const auto& [start, end] : taken) {
      if (offset + allocation.bytes <= start) break;
      offset = std::max(offset, end);
    }
    return offset;
  }

 private:
  [[nodiscard]] std::vector<size_t> nodes_above_start(const Allocation& allocation) const {
    std::vector<size_t> nodes;
    for (size_t node = leaves_ + allocation.first_step; node > 0; node /= 2) nodes.push_back(node);
    return nodes;
  }

  // The fewest nodes that make up its range of steps.
  [[nodiscard]] std::vector<size_t> nodes_within(const Allocation& allocation) const {
    std::vector<size_t> nodes;
    size_t end = leaves_ + allocation.last_step + 1;
    for (size_t first = leaves_ + allocation.first_step; first < end; first /= 2, end /= 2) {
      if (first % 2 == 1) nodes.push_back(first++);
      if (end % 2 == 1) nodes.push_back(--end);
    }
    return nodes;
  }

  size_t leaves_;
  std::vector<ByteRanges> starting_;  // of allocations that start at one of the node's steps
  std::vector<ByteRanges> covering_;  // of allocations that are alive at all of them
};

// Puts each allocation, in the given order, into the lowest gap that is free for its lifetime.
Placement place_in_turn(const std::vector<Allocation>& allocations, std::vector<size_t> order) {
  size_t steps = 0;
  for (const Allocation& each : allocations) steps = std::max(steps, each.last_step + 1);
  Occupancy occupancy(steps);
  std::vector<ByteRange> places(allocations.size());  // empty until they are placed
  double height = 0;
  for (const size_t index : order) {
    const Allocation& allocation = allocations[index];
    std::vector<ByteRange> taken;
    for (const size_t other : allocation.also_apart_from) taken.push_back(places[other]);
    const double offset = occupancy.lowest_gap(allocation, std::move(taken));
    places[index] = {offset, offset + allocation.bytes};
    occupancy.take(allocation, places[index]);
    height = std::max(height, places[index].second);
  }
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return places[a].first < places[b].first; });
  return {std::move(order), height};
}

}  // namespace

// No single order is best for every function, so three common orders are tried.
Placement tightest_placement(const std::vector<Allocation>& allocations) {
  using Rank = double (*)(const Allocation&);
  constexpr std::array<Rank, 3> ranks{
      [](const Allocation& a) { return a.bytes; },
      [](const Allocation& a) { return static_cast<double>(a.last_step - a.first_step); },
      [](const Allocation& a) { return static_cast<double>(a.last_step); }};
  std::vector<size_t> order(allocations.size());
  std::iota(order.begin(), order.end(), 0);
  Placement best;
  for (const Rank rank : ranks) {
    std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
      return rank(allocations[a]) > rank(allocations[b]);
    });
    Placement placed = place_in_turn(allocations, order);
    if (best.order.empty() || placed.height < best.height) best = std::move(placed);
  }
  return best;
}

}  // namespace precast

#include "tune/timing.hpp"

#include <cmath>

namespace precast::tune {
namespace {

double quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + std::lround(static_cast<double>(values.size() - 1) * share);
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

bool agree(const Sample& a, const Sample& b, double tolerance) {
  if (a.is_exact) return a.values == b.values;
  double squares = 0;
  size_t count = 0;
  for (const double value : a.values) {
    if (!std::isfinite(value) || value == 0) continue;
    squares += value * value;
    ++count;
  }
  const double scale = count > 0 ? std::sqrt(squares / static_cast<double>(count)) : 0;
  return std::equal(a.values.begin(), a.values.end(), b.values.begin(), [&](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y)) ||
           std::abs(x - y) <= tolerance * (std::min(std::abs(x), std::abs(y)) + scale);
  });
}

// After each round, those that are this much slower than the best have been timed enough.
struct Round {
  size_t turns;
  double cutoff;
};
constexpr std::array<Round, 3> rounds{{{1, 1.5}, {2, 1.15}, {8, 0}}};
constexpr size_t samples_per_turn = 5;

}  // namespace

Race::Race(Gpu& gpu, bool is_cold)
    : gpu_(gpu),
      is_cold_(is_cold),
      eviction_bytes_(size_t{4} * static_cast<size_t>(gpu.facts().cache_bytes)),
      eviction_(gpu.allocate(eviction_bytes_)) {}

// No reference runs here, so the right result is the one that the most entrants agree on.
std::vector<Race::Runner> Race::qualify(Arena& arena, const Json& entrants, double tolerance,
                                        std::vector<tune::Timing>& timings) {
  std::vector<std::pair<Outcome, std::vector<Runner>>> groups;
  for (size_t i = 0; i < entrants.size(); ++i) {
    if (timings[i].dropped.empty() && !arena.admits(entrants[i]))
      timings[i].dropped = "it does not suit this GPU";
    if (!timings[i].dropped.empty()) continue;
    running = i;
    Runner runner{i, arena.prepare(entrants[i])};
    arena.restore(true);
    runner.work();
    gpu_.wait();
    // What it overwrote may be anything, so the contest starts again.
    if (!arena.are_guards_whole()) throw GpuFault("it writes out of bounds");
    Outcome outcome = arena.outcome();
    const auto group = std::find_if(groups.begin(), groups.end(), [&](const auto& each) {
      return std::equal(outcome.begin(), outcome.end(), each.first.begin(),
                        [&](const Sample& a, const Sample& b) { return agree(b, a, tolerance); });
    });
    (group != groups.end() ? *group
                           : groups.emplace_back(std::move(outcome), std::vector<Runner>{}))
        .second.push_back(std::move(runner));
    timings[i].dropped = "its results differ from the others'";
  }
  if (groups.empty()) return {};
  const auto largest = std::max_element(
      groups.begin(), groups.end(),
      [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
  for (const Runner& runner : largest->second) timings[runner.index].dropped.clear();
  return std::move(largest->second);
}

// The eviction also keeps the GPU busy while the host enqueues, so no gap is timed.
void Race::take_samples(const Arena& arena, Runner& runner, size_t count) {
  running = runner.index;
  for (size_t i = 0; i < count; ++i) {
    arena.restore(false);
    gpu_.fill(eviction_, eviction_bytes_ / 4, 4, 0);
    if (!is_cold_) {
      runner.work();
      arena.restore(false);
    }
    gpu_.record(2 * i);
    runner.work();
    gpu_.record((2 * i) + 1);
  }
  gpu_.wait();
  for (size_t i = 0; i < count; ++i)
    runner.samples.push_back(gpu_.microseconds_between(2 * i, (2 * i) + 1));
}

bool Race::run(Arena& arena, const Json& stage, double tolerance,
               std::vector<tune::Timing>& timings) {
  running.reset();
  arena.begin_stage(stage);
  std::vector<Runner> runners = qualify(arena, stage.at("entrants"), tolerance, timings);
  if (runners.empty()) return false;
  for (const Round& round : rounds) {
    if (stage.at("launch").is_null()) break;
    // They take turns, so that a drift of the clock falls on all alike.
    for (size_t turn = 0; turn < round.turns; ++turn) {
      for (Runner& runner : runners) take_samples(arena, runner, samples_per_turn);
    }
    double best = INFINITY;
    for (const Runner& runner : runners) {
      constexpr double resolution = 0.01;
      timings[runner.index] = {std::max(quantile(runner.samples, 0.5), resolution),
                               quantile(runner.samples, 0.75) - quantile(runner.samples, 0.25)};
      best = std::min(best, timings[runner.index].microseconds);
    }
    if (round.cutoff == 0) break;
    std::erase_if(runners, [&](const Runner& r) {
      return timings[r.index].microseconds > best * round.cutoff;
    });
  }
  running = runners.front().index;
  arena.restore(true);
  runners.front().work();
  gpu_.wait();
  arena.end_stage();
  running.reset();
  return true;
}

}  // namespace precast::tune

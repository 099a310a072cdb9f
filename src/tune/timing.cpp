#include "tune/timing.hpp"

#include <cmath>

namespace precast::tune {
namespace {

double quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + std::lround(static_cast<double>(values.size() - 1) * share);
  std::nth_element(values.begin(), place, values.end());
  return *place;
}

bool agree(const BufferSample& a, const BufferSample& b, double tolerance) {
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

// After a round, a candidate that takes `cutoff` times as long as the best is not timed again.
struct Round {
  size_t turns;
  double cutoff;
};
constexpr std::array<Round, 3> rounds{{{1, 1.5}, {2, 1.15}, {8, 0}}};
constexpr size_t samples_per_turn = 5;

}  // namespace

CandidateTimer::CandidateTimer(Gpu& gpu, Launcher& launcher, bool is_cold)
    : gpu_(gpu),
      launcher_(launcher),
      is_cold_(is_cold),
      eviction_bytes_(size_t{4} * static_cast<size_t>(gpu.facts().cache_bytes)),
      eviction_(gpu.allocate(eviction_bytes_)) {}

// Runs each candidate once. There is no reference, so the outputs that the most candidates agree on
// count as correct.
std::vector<CandidateTimer::ReadyCandidate> CandidateTimer::keep_correct(
    CaseBuffers& buffers, const std::vector<planned::Candidate>& candidates, double tolerance,
    std::vector<planned::Timing>& timings) {
  std::vector<std::pair<OutputSamples, std::vector<ReadyCandidate>>> groups;
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (timings[i].dropped.empty() && !buffers.suits_gpu(candidates[i]))
      timings[i].dropped = "it does not suit this GPU";
    if (!timings[i].dropped.empty()) continue;
    running_ = i;
    ReadyCandidate candidate{i, buffers.prepare(candidates[i])};
    buffers.restore(true);
    candidate.work();
    gpu_.wait();
    // It may have overwritten any buffer, so the case must start again.
    if (!buffers.are_guard_zones_intact()) throw GpuFault("it writes out of bounds");
    OutputSamples outputs = buffers.sample_outputs();
    const auto group = std::find_if(groups.begin(), groups.end(), [&](const auto& each) {
      return std::equal(
          outputs.begin(), outputs.end(), each.first.begin(),
          [&](const BufferSample& a, const BufferSample& b) { return agree(b, a, tolerance); });
    });
    (group != groups.end() ? *group
                           : groups.emplace_back(std::move(outputs), std::vector<ReadyCandidate>{}))
        .second.push_back(std::move(candidate));
    timings[i].dropped = "its results differ from the others'";
  }
  if (groups.empty()) return {};
  const auto largest = std::max_element(
      groups.begin(), groups.end(),
      [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
  for (const ReadyCandidate& candidate : largest->second) timings[candidate.index].dropped.clear();
  return std::move(largest->second);
}

// The eviction also keeps the GPU busy while the host enqueues, so the times include no idle gap.
void CandidateTimer::take_samples(const CaseBuffers& buffers, ReadyCandidate& candidate,
                                  size_t count) {
  running_ = candidate.index;
  for (size_t i = 0; i < count; ++i) {
    buffers.restore(false);
    launcher_.fill(eviction_, eviction_bytes_ / 4, 4, 0);
    if (!is_cold_) {
      candidate.work();
      buffers.restore(false);
    }
    gpu_.record(2 * i);
    candidate.work();
    gpu_.record((2 * i) + 1);
  }
  gpu_.wait();
  for (size_t i = 0; i < count; ++i)
    candidate.samples.push_back(gpu_.microseconds_between(2 * i, (2 * i) + 1));
}

bool CandidateTimer::time_launch(CaseBuffers& buffers, const planned::LaunchCandidates& launch,
                                 double tolerance, std::vector<planned::Timing>& timings) {
  running_.reset();
  buffers.begin_launch(launch);
  std::vector<ReadyCandidate> remaining =
      keep_correct(buffers, launch.candidates, tolerance, timings);
  if (remaining.empty()) return false;
  for (const Round& round : rounds) {
    if (!launch.site) break;
    // The candidates take turns, so that a change in the GPU's clock affects them all equally.
    for (size_t turn = 0; turn < round.turns; ++turn) {
      for (ReadyCandidate& candidate : remaining)
        take_samples(buffers, candidate, samples_per_turn);
    }
    double best = INFINITY;
    for (const ReadyCandidate& candidate : remaining) {
      constexpr double resolution = 0.01;
      timings[candidate.index] = {
          std::max(quantile(candidate.samples, 0.5), resolution),
          quantile(candidate.samples, 0.75) - quantile(candidate.samples, 0.25), ""};
      best = std::min(best, timings[candidate.index].microseconds);
    }
    if (round.cutoff == 0) break;
    std::erase_if(remaining, [&](const ReadyCandidate& r) {
      return timings[r.index].microseconds > best * round.cutoff;
    });
  }
  running_ = remaining.front().index;
  buffers.restore(true);
  remaining.front().work();
  gpu_.wait();
  buffers.end_launch();
  running_.reset();
  return true;
}

}  // namespace precast::tune

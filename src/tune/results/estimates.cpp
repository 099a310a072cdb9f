#include "tune/results/estimates.hpp"

#include <bit>
#include <cmath>
#include <set>

#include "expr/syntax.hpp"

namespace precast::tune {
namespace {

// Two adjacent measured points that differ in only one size.
struct Gap {
  size_t low;
  size_t high;
  std::string name;
};

std::vector<Gap> gaps_among(const std::vector<Point>& points) {
  std::vector<Gap> gaps;
  std::map<std::pair<std::string, Sizes>, std::map<int64_t, size_t>> lines;
  for (size_t i = 0; i < points.size(); ++i) {
    for (const auto& [name, value] : points[i].sizes) {
      Sizes others = points[i].sizes;
      others.erase(name);
      if (value > 0 && value < INT64_MAX / 2) lines[{name, others}][value] = i;
    }
  }
  for (const auto& [key, line] : lines) {
    for (auto high = std::next(line.begin()); high != line.end(); ++high)
      gaps.push_back({std::prev(high)->second, high->second, key.first});
  }
  return gaps;
}

// Takes eight steps from one power of two to the next, because tile sizes divide such numbers.
int64_t next_round_size(int64_t size) {
  const auto step =
      std::max<int64_t>(static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size)) / 8), 1);
  return (size / step + 1) * step;
}

std::optional<expr::Syntax> parse_blocks(const Candidate& candidate) {
  try {
    return expr::parse(Text::standalone(std::string(file_name), candidate.blocks));
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Returns 0 if the number of blocks is not known.
double waves_of(const std::optional<expr::Syntax>& blocks, const Sizes& sizes, int64_t sm_count) {
  expr::Scope scope{{"sm_count", expr::Expr::integer(sm_count)}};
  for (const auto& [name, value] : sizes) scope[name] = expr::Expr::integer(value);
  if (!blocks || !expr::can_resolve(*blocks, scope)) return 0;
  try {
    const expr::Expr count = expr::resolve_integer(*blocks, scope);
    if (!count.is_literal()) return 0;
    return std::ceil(static_cast<double>(count.as_integer()) / static_cast<double>(sm_count));
  } catch (const Error&) {
    return 0;
  }
}

double measured_cost(const std::vector<const Site*>& sites, const Json& setting,
                     const Sizes& sizes) {
  double logarithms = 0;
  int count = 0;
  for (const Site* site : sites) {
    const auto at = std::find(site->sizes.begin(), site->sizes.end(), sizes);
    if (at == site->sizes.end()) continue;
    const auto found = std::find_if(site->candidates.begin(), site->candidates.end(),
                                    [&](const Candidate& c) { return c.setting == setting; });
    if (found == site->candidates.end()) return never;
    const double time = found->timings[static_cast<size_t>(at - site->sizes.begin())].microseconds;
    if (time <= 0) return never;
    logarithms += std::log(time);
    ++count;
  }
  return count == 0 ? 0 : std::exp(logarithms / count);
}

void add_estimates(CandidateCosts& estimated, const std::vector<Point>& points,
                   const std::vector<Gap>& gap_of_point, int64_t sm_count) {
  const std::optional<expr::Syntax> blocks = parse_blocks(*estimated.candidate);
  std::vector<double> waves;
  for (const Point& point : points) waves.push_back(waves_of(blocks, point.sizes, sm_count));
  std::vector<double>& costs = estimated.costs;
  for (const auto& [low, high, name] : gap_of_point) {
    const auto position = [&, by_waves = waves[high] > waves[low], size = name](size_t index) {
      return by_waves ? waves[index] : static_cast<double>(points[index].sizes.at(size));
    };
    const double share =
        (position(costs.size()) - position(low)) / (position(high) - position(low));
    const bool is_open = std::isinf(costs[low]) || std::isinf(costs[high]);
    costs.push_back(is_open ? never
                            : std::lerp(costs[low], costs[high], std::clamp(share, 0.0, 1.0)));
  }
}

}  // namespace

Estimates estimate(const std::vector<const Site*>& sites) {
  Estimates estimates;
  std::set<Sizes> measured;
  std::map<std::string, std::vector<const Site*>> sites_by_launch;
  for (const Site* site : sites) {
    measured.insert(site->sizes.begin(), site->sizes.end());
    sites_by_launch[site->launch].push_back(site);
  }
  std::vector<Point>& points = estimates.points;
  for (const Sizes& sizes : measured) points.push_back({sizes, true});

  constexpr size_t most_points = 2000;
  std::vector<Gap> gap_of_point;
  for (const Gap& gap : gaps_among(points)) {
    Sizes between = points[gap.low].sizes;
    int64_t& size = between[gap.name];
    for (size = next_round_size(size); size < points[gap.high].sizes.at(gap.name);
         size = next_round_size(size)) {
      if (points.size() >= most_points || !measured.insert(between).second) continue;
      points.push_back({between, false});
      gap_of_point.push_back(gap);
    }
  }

  for (const auto& [launch, its_sites] : sites_by_launch) {
    for (const Candidate& candidate : its_sites.front()->candidates) {
      CandidateCosts& estimated =
          estimates.by_launch[launch].emplace_back(CandidateCosts{&candidate, {}});
      for (size_t i = 0; i < points.size() - gap_of_point.size(); ++i)
        estimated.costs.push_back(measured_cost(its_sites, candidate.setting, points[i].sizes));
      add_estimates(estimated, points, gap_of_point, its_sites.front()->sm_count);
    }
  }
  return estimates;
}

}  // namespace precast::tune

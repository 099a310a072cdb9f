#include "tune/results/picks.hpp"

#include <cmath>
#include <numeric>
#include <set>

#include "tune/results/estimates.hpp"

namespace precast::tune {
namespace {

using Indices = std::vector<size_t>;

// How much slower than the best an option may be, at measured sizes and between them.
struct Tolerance {
  double measured;
  double between;
};
constexpr Tolerance acceptable{1.03, 1.10};
constexpr Tolerance not_worth_a_split{1.005, 1.03};

// A candidate for each launch.
struct Option {
  std::map<std::string, const Candidate*> by_launch{};
  std::vector<double> costs{};
};

Option best_over(const Estimates& estimates, const Indices& points) {
  Option option{.costs = std::vector<double>(estimates.points.size())};
  for (const auto& [launch, candidates] : estimates.by_launch) {
    std::vector<double> regrets(candidates.size());
    for (const size_t point : points) {
      double best = never;
      for (const CandidateCosts& each : candidates) best = std::min(best, each.costs[point]);
      for (size_t i = 0; i < candidates.size() && best > 0 && best < never; ++i)
        regrets[i] += candidates[i].costs[point] / best;
    }
    const CandidateCosts& chosen = candidates[static_cast<size_t>(
        std::min_element(regrets.begin(), regrets.end()) - regrets.begin())];
    option.by_launch[launch] = chosen.candidate;
    for (size_t i = 0; i < option.costs.size(); ++i) option.costs[i] += chosen.costs[i];
  }
  return option;
}

// With several launches there are too many combinations, so only the likely ones are listed.
std::vector<Option> list_options(const Estimates& estimates) {
  std::vector<Option> options;
  if (estimates.by_launch.size() == 1) {
    const auto& [launch, candidates] = *estimates.by_launch.begin();
    for (const CandidateCosts& each : candidates)
      options.push_back({{{launch, each.candidate}}, each.costs});
    return options;
  }
  const auto add = [&](const Indices& points) {
    Option option = best_over(estimates, points);
    const auto is_same = [&](const Option& other) { return other.by_launch == option.by_launch; };
    if (std::none_of(options.begin(), options.end(), is_same)) options.push_back(std::move(option));
  };
  for (size_t first = 0; first < estimates.points.size(); ++first) {
    Indices run{first};
    add(run);
    while (run.back() + 1 < estimates.points.size() &&
           estimates.points[run.back() + 1].is_measured) {
      run.push_back(run.back() + 1);
      add(run);
    }
  }
  return options;
}

class Chooser {
 public:
  explicit Chooser(const Estimates& estimates)
      : points_(estimates.points), options_(list_options(estimates)) {}

  std::vector<Pick> choose() {
    Indices all(options_.size());
    std::iota(all.begin(), all.end(), 0);
    note_best(all);
    Indices open;
    for (size_t point = 0; point < points_.size(); ++point) {
      if (best_[point] > 0 && best_[point] < never) open.push_back(point);
    }
    if (open.empty()) return {};
    Indices taken;
    cover(open, open, taken);
    note_best(shipped_);
    grow(open, {});
    std::vector<Pick> picks;
    for (const size_t option : order_) picks.push_back(picks_.at(option));
    return picks;
  }

 private:
  void note_best(const Indices& options) {
    best_.assign(points_.size(), never);
    for (const size_t option : options) {
      for (size_t i = 0; i < best_.size(); ++i)
        best_[i] = std::min(best_[i], options_[option].costs[i]);
    }
  }

  [[nodiscard]] bool suits(size_t option, size_t point, const Tolerance& tolerance) const {
    const double factor = points_[point].is_measured ? tolerance.measured : tolerance.between;
    return options_[option].costs[point] <= best_[point] * factor;
  }

  // The sum over the points of the options' best time, relative to the best time of all.
  [[nodiscard]] double regret_of(const Indices& options, const Indices& points) const {
    constexpr double weight_between = 0.02;
    double total = 0;
    for (const size_t point : points) {
      double cost = never;
      for (const size_t option : options) cost = std::min(cost, options_[option].costs[point]);
      total += cost / best_[point] * (points_[point].is_measured ? 1 : weight_between);
    }
    return total;
  }

  // Searches for the smallest set of options that is acceptable at every point. It branches on the
  // point with the fewest acceptable options. When the budget is spent, the best set so far is
  // kept.
  void cover(const Indices& all, const Indices& open, Indices& taken) {
    if (open.empty()) {
      const auto rank = [&](const Indices& set) {
        return std::pair{set.size(), regret_of(set, all)};
      };
      if (shipped_.empty() || rank(taken) < rank(shipped_)) shipped_ = taken;
      return;
    }
    budget_ -= static_cast<int64_t>(open.size() * options_.size());
    if (!shipped_.empty() && (taken.size() >= shipped_.size() || budget_ < 0)) return;
    Indices fewest;
    for (const size_t point : open) {
      Indices serving;
      for (size_t option = 0; option < options_.size(); ++option) {
        if (suits(option, point, acceptable)) serving.push_back(option);
      }
      if (fewest.empty() || serving.size() < fewest.size()) fewest = serving;
    }
    for (const size_t option : fewest) {
      Indices rest = open;
      std::erase_if(rest, [&](size_t point) { return suits(option, point, acceptable); });
      taken.push_back(option);
      cover(all, rest, taken);
      taken.pop_back();
    }
  }

  [[nodiscard]] size_t best_for(const Indices& points) const {
    return *std::min_element(shipped_.begin(), shipped_.end(), [&](size_t a, size_t b) {
      return regret_of({a}, points) < regret_of({b}, points);
    });
  }

  [[nodiscard]] bool is_leaf(size_t option, const Indices& points) const {
    return std::all_of(points.begin(), points.end(), [&](size_t point) {
      return suits(option, point, not_worth_a_split) &&
             (!points_[point].is_measured || option == best_for({point}) ||
              is_as_good(option, point));
    });
  }

  [[nodiscard]] bool is_as_good(size_t option, size_t point) const {
    double best = never;
    for (const Option& other : options_) best = std::min(best, other.costs[point]);
    return options_[option].costs[point] <= best * acceptable.measured;
  }

  struct Cut {
    std::string name{};
    int64_t last_below = 0;
    Indices below{};
    Indices above{};
    double regret = never;
  };

  // If there is no estimate between two measured sizes, the cut is made at their geometric mean.
  [[nodiscard]] Cut cut_at(const Indices& points, const std::string& name, int64_t value) const {
    Cut cut{name, value};
    int64_t next = INT64_MAX;
    for (const size_t point : points) {
      const auto size = points_[point].sizes.find(name);
      const bool is_above = size != points_[point].sizes.end() && size->second > value;
      (is_above ? cut.above : cut.below).push_back(point);
      if (is_above) next = std::min(next, size->second);
    }
    if (cut.above.empty()) return cut;
    if (value > 0 && next - value > std::max<int64_t>(value / 8, 1))
      cut.last_below = std::clamp(
          static_cast<int64_t>(std::sqrt(static_cast<double>(value) * static_cast<double>(next))),
          value, next - 1);
    constexpr double worse_than_any = 1e12;
    cut.regret = 0;
    for (const Indices* side : {&cut.below, &cut.above})
      cut.regret += std::min(regret_of({best_for(*side)}, *side), worse_than_any);
    return cut;
  }

  // Splits the box, as a decision tree does, until one option is good enough for each part.
  void grow(const Indices& points, const Box& box) {
    const size_t option = best_for(points);
    Cut best;
    std::set<std::pair<std::string, int64_t>> places;
    for (const size_t point : is_leaf(option, points) ? Indices{} : points)
      places.insert(points_[point].sizes.begin(), points_[point].sizes.end());
    for (const auto& [name, value] : places) {
      if (Cut cut = cut_at(points, name, value); cut.regret < best.regret) best = std::move(cut);
    }
    if (best.regret == never) return add_leaf(option, points, box);
    Box lower = box;
    lower.try_emplace(best.name, INT64_MIN, INT64_MAX);
    Box upper = lower;
    lower[best.name].second = upper[best.name].first = best.last_below;
    grow(best.below, lower);
    grow(best.above, upper);
  }

  void add_leaf(size_t option, const Indices& points, const Box& box) {
    const auto [entry, is_new] = picks_.try_emplace(option, Pick{options_[option].by_launch});
    if (is_new) order_.push_back(option);
    Pick& pick = entry->second;
    for (const size_t point : points) {
      if (points_[point].is_measured) pick.measured_at.push_back(points_[point].sizes);
    }
    for (const auto& [name, range] : pick.boxes.empty() ? Box{} : box) {
      Box joined = pick.boxes.back();
      if (!joined.contains(name) || joined[name].second != range.first) continue;
      const int64_t start = std::exchange(joined[name], range).first;
      if (joined != box) continue;
      pick.boxes.back()[name] = {start, range.second};
      return;
    }
    pick.boxes.push_back(box);
  }

  const std::vector<Point>& points_;
  std::vector<Option> options_;
  std::vector<double> best_;  // by point
  Indices shipped_;
  int64_t budget_ = 20'000'000;
  std::map<size_t, Pick> picks_;  // by option
  Indices order_;
};

}  // namespace

expr::Expr Pick::condition(const expr::Scope& scope) const {
  using expr::Expr;
  Expr any = Expr::boolean(false);
  for (const Box& box : boxes) {
    expr::Exprs terms;
    for (const auto& [name, range] : box) {
      const auto size = scope.find(name);
      if (size == scope.end() || size->second.type() != expr::Type::integer) continue;
      if (range.first > INT64_MIN)
        terms.push_back(Expr::make(expr::Op::greater, {size->second, Expr::integer(range.first)}));
      if (range.second < INT64_MAX)
        terms.push_back(
            Expr::make(expr::Op::less_equal, {size->second, Expr::integer(range.second)}));
    }
    any = Expr::make(expr::Op::logical_or, {any, expr::all_of(terms)});
  }
  return any;
}

std::vector<Pick> pick_settings(const Results& results, const std::string& entry,
                                std::string_view target) {
  std::vector<const Site*> sites;
  for (const Site& site : results) {
    if (site.entry == entry && site.target == target) sites.push_back(&site);
  }
  const Estimates estimates = estimate(sites);
  return estimates.by_launch.empty() ? std::vector<Pick>{} : Chooser(estimates).choose();
}

}  // namespace precast::tune

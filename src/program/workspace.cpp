#include "program/workspace.hpp"

#include <fmt/format.h>

#include <set>

#include "expr/bounds.hpp"
#include "expr/reasoning.hpp"
#include "program/dependencies.hpp"
#include "program/placement.hpp"

namespace precast {
namespace {

using expr::Op;

// If two branches of a graph reuse the same memory, one must wait for the other. Separate memory
// avoids the wait, which is worth the extra bytes only while the tensors are small.
Placement placement_for(const Variant& variant, const std::vector<Lifetime>& lifetimes,
                        std::vector<Allocation>& allocations) {
  constexpr double most_bytes_for_branches = 8 << 20;
  Placement tightest = tightest_placement(allocations);
  const Ancestry ancestry = ancestry_of(variant, false);
  if (!gains_by_branches(variant, ancestry)) return tightest;
  const std::vector<std::vector<size_t>> concurrent = concurrent_lifetimes(lifetimes, ancestry);
  for (size_t i = 0; i < concurrent.size(); ++i) {
    for (const size_t other : concurrent[i]) {
      allocations[i].also_apart_from.push_back(other);
      allocations[other].also_apart_from.push_back(i);
    }
  }
  Placement apart = tightest_placement(allocations);
  if (apart.height <= std::max(tightest.height, most_bytes_for_branches)) return apart;
  for (Allocation& allocation : allocations) allocation.also_apart_from.clear();
  return tightest;
}

// For each step, the highest temporary placed so far that is alive at that step.
class TopTemporaries {
 public:
  // Returns the temporaries directly below the new one. Every other temporary that is alive at the
  // same time is below one of those.
  std::vector<size_t> put_on_top(size_t temporary, const Allocation& allocation) {
    const auto end = split_at(allocation.last_step + 1);
    const auto first = split_at(allocation.first_step);
    std::vector<size_t> covered;
    for (auto run = first; run != end; ++run) {
      if (run->second) covered.push_back(*run->second);
    }
    first->second = temporary;
    runs_.erase(std::next(first), end);
    return covered;
  }

 private:
  using Runs = std::map<size_t, std::optional<size_t>>;  // by the first step of each run

  Runs::iterator split_at(size_t step) {
    return runs_.emplace(step, std::prev(runs_.upper_bound(step))->second).first;
  }

  Runs runs_{{0, std::nullopt}};
};

// A guard has such a condition for each hinted argument. It does not help to bound a size.
bool is_only_for_alignment(const Expr& condition) {
  if (condition.op() == Op::aligned) return true;
  return condition.op() == Op::equal && condition[1].is(int64_t{0}) &&
         condition[0].op() == Op::modulo && condition[0][1].is(int64_t{16}) &&
         condition[0][0].op() != Op::variable;
}

WorkspaceNeed need_of(const Program& program, const Variant& variant, Sizes sizes) {
  Exprs known = program.domain;
  std::remove_copy_if(variant.guard.begin(), variant.guard.end(), std::back_inserter(known),
                      is_only_for_alignment);
  WorkspaceNeed need{{{}}, variant.temporaries};
  std::map<std::string, expr::Bounds> loose;
  const auto loosen = [&](const expr::Variable& variable, bool is_dimension) {
    if (variable.type != expr::Type::integer || (is_dimension && sizes == Sizes::exactly)) return;
    const Expr given = Expr::of(variable);
    const expr::Range range = expr::range_under(given, known);
    expr::Bounds& bounds =
        loose[variable.name] = {Expr::integer(range.low), Expr::integer(range.high)};
    if (!is_dimension) return;
    bounds.high = Expr::make(Op::min, {given, bounds.high});
    if (range.low > 0) need.cases[0].push_back(Expr::make(Op::greater_equal, {given, bounds.low}));
  };
  for (const Parameter& parameter : program.parameters)
    loosen(parameter.variable(), parameter.is_dimension);
  for (const Expr& fact : device_facts()) loosen(fact.variable(), false);

  for (const Expr& condition : variant.guard) {
    if (sizes == Sizes::exactly && program.depends_only_on_dimensions(condition)) {
      need.cases[0].push_back(condition);
    }
  }
  std::map<std::string, Expr> bounded;
  for (Temporary& temporary : need.temporaries) {
    const auto [most, is_new] = bounded.try_emplace(temporary.bytes.text(), temporary.bytes);
    if (is_new) most->second = expr::bounds_of(temporary.bytes, loose, known).high;
    temporary.bytes = most->second;
    if (is_new && !program.depends_only_on_dimensions(temporary.bytes)) {
      throw expr::TypeError(fmt::format("`{}` depends on a float", temporary.bytes.text()));
    }
  }
  return need;
}

std::string layout_key(const std::vector<Temporary>& temporaries) {
  std::string key;
  for (size_t i = 0; i < temporaries.size(); ++i) {
    key += fmt::format("{};{};", temporaries[i].bytes.text(),
                       fmt::join(temporaries_below(temporaries, i), ","));
  }
  return key;
}

void add_case(std::vector<Exprs>& cases, const Exprs& added) {
  const auto implies = [](const Exprs& narrow, const Exprs& wide) {
    std::set<std::string_view> texts;
    for (const Expr& e : narrow) texts.insert(e.text());
    return std::all_of(wide.begin(), wide.end(),
                       [&](const Expr& e) { return texts.contains(e.text()); });
  };
  if (std::any_of(cases.begin(), cases.end(), [&](const Exprs& c) { return implies(added, c); }))
    return;
  std::erase_if(cases, [&](const Exprs& c) { return implies(c, added); });
  cases.push_back(added);
}

}  // namespace

void plan_workspace(Variant& variant, const expr::Values& typical) {
  std::vector<Temporary> used;
  std::vector<Lifetime> lifetimes;
  std::vector<Allocation> allocations;
  size_t index = 0;
  for (Lifetime& lifetime : lifetimes_of(variant)) {
    Temporary& temporary = variant.temporaries[index++];
    if (lifetime.users.empty()) continue;
    const int64_t bytes = std::get<int64_t>(expr::evaluate(temporary.bytes, typical).value);
    allocations.push_back(
        {lifetime.first_step, lifetime.last_step, std::max(static_cast<double>(bytes), 1.0)});
    lifetimes.push_back(std::move(lifetime));
    used.push_back(std::move(temporary));
  }
  const std::vector<size_t> order = placement_for(variant, lifetimes, allocations).order;

  variant.temporaries.clear();
  std::vector<size_t> positions(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    positions[order[i]] = i;
    variant.temporaries.push_back(std::move(used[order[i]]));
  }
  TopTemporaries top;
  LowerTemporaries found_below(variant.temporaries);
  for (size_t i = 0; i < order.size(); ++i) {
    std::vector<size_t> lower = top.put_on_top(i, allocations[order[i]]);
    for (const size_t other : allocations[order[i]].also_apart_from) {
      if (positions[other] < i) lower.push_back(positions[other]);
    }
    std::sort(lower.begin(), lower.end(), std::greater());
    std::vector<size_t>& below = variant.temporaries[i].below.emplace();
    found_below.clear();
    for (const size_t other : lower) {
      if (found_below.has_found(other)) continue;
      below.push_back(other);
      found_below.search_from(other, lower.back());
    }
  }
}

LowerTemporaries::LowerTemporaries(const std::vector<Temporary>& temporaries)
    : temporaries_(temporaries), is_found_(temporaries.size()) {}

void LowerTemporaries::clear() {
  for (const size_t index : found_) is_found_[index] = false;
  found_.clear();
  edges_followed_ = 0;
}

void LowerTemporaries::search_from(size_t index, size_t lowest) {
  constexpr size_t most_edges = 2048;
  const auto add = [&](size_t found) {
    if (found < lowest || is_found_[found]) return;
    is_found_[found] = true;
    found_.push_back(found);
  };
  size_t next = found_.size();
  add(index);
  for (; next < found_.size() && edges_followed_ < most_edges; ++next) {
    for (const size_t below : temporaries_below(temporaries_, found_[next])) {
      add(below);
      ++edges_followed_;
    }
  }
}

std::vector<size_t> temporaries_below(const std::vector<Temporary>& temporaries, size_t index) {
  if (const auto& below = temporaries[index].below) return *below;
  return index > 0 ? std::vector{index - 1} : std::vector<size_t>{};
}

std::vector<WorkspaceNeed> workspace_needs(const Program& program, Sizes sizes) {
  std::vector<WorkspaceNeed> needs;
  std::map<std::string, size_t> indices;
  for (const auto& [target, variants] : program.variants) {
    for (const Variant& variant : variants) {
      if (variant.temporaries.empty()) continue;
      WorkspaceNeed need = need_of(program, variant, sizes);
      const auto [index, is_new] = indices.emplace(layout_key(need.temporaries), needs.size());
      if (is_new) {
        needs.push_back(std::move(need));
      } else {
        add_case(needs[index->second].cases, need.cases[0]);
      }
    }
  }
  return needs;
}

}  // namespace precast

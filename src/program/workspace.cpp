#include "program/workspace.hpp"

#include <fmt/format.h>

#include <set>

#include "expr/bounds.hpp"
#include "expr/reasoning.hpp"
#include "program/dependencies.hpp"

namespace precast {
namespace {

using expr::Op;

struct Tenant {
  Temporary temporary;
  size_t first_step = SIZE_MAX;
  size_t last_step = 0;
  double bytes = 0;
  double offset = 0;
  std::vector<size_t> users{};
  const Ancestry* branches = nullptr;  // if steps that do not wait for each other are to stay so

  [[nodiscard]] bool waits_for(const Tenant& other) const {
    return std::all_of(users.begin(), users.end(), [&](size_t user) {
      const std::set<size_t>& earlier = (*branches)[user];
      return std::includes(earlier.begin(), earlier.end(), other.users.begin(), other.users.end());
    });
  }

  [[nodiscard]] bool overlaps_in_time(const Tenant& other) const {
    if (first_step <= other.last_step && other.first_step <= last_step) return true;
    return branches != nullptr && !waits_for(other) && !other.waits_for(*this);
  }
};

std::vector<Tenant> tenants_of(const Variant& variant, const expr::Values& typical) {
  std::vector<Tenant> tenants;
  for (const Temporary& temporary : variant.temporaries) {
    const int64_t bytes = std::get<int64_t>(expr::evaluate(temporary.bytes, typical).value);
    tenants.push_back({.temporary = temporary, .bytes = std::max(static_cast<double>(bytes), 1.0)});
  }
  size_t earliest_start = 0;
  for (size_t i = 0; i < variant.steps.size(); ++i) {
    // A dependent launch may start while the steps before it are still running.
    const auto* launch = std::get_if<Launch>(&variant.steps[i]);
    if (launch == nullptr || !launch->kernel->is_dependent_launch) earliest_start = i;
    for (const Access& access : accesses_of(variant.steps[i])) {
      for (Tenant& tenant : tenants) {
        if (tenant.temporary.name != access.buffer) continue;
        if (!contains(tenant.users, i)) tenant.users.push_back(i);
        tenant.first_step = std::min(tenant.first_step, earliest_start);
        tenant.last_step = i;
      }
    }
  }
  std::erase_if(tenants, [](const Tenant& tenant) { return tenant.first_step == SIZE_MAX; });
  return tenants;
}

// Each goes, in the order given, into the lowest gap that is free for its whole life. The result is
// sorted by offset.
std::vector<Tenant> place_in_turn(const std::vector<Tenant>& waiting) {
  std::vector<Tenant> placed;
  for (Tenant tenant : waiting) {
    for (const Tenant& other : placed) {
      if (!tenant.overlaps_in_time(other) || tenant.offset + tenant.bytes <= other.offset) continue;
      tenant.offset = std::max(tenant.offset, other.offset + other.bytes);
    }
    const auto above = std::find_if(placed.begin(), placed.end(), [&](const Tenant& other) {
      return other.offset > tenant.offset;
    });
    placed.insert(above, std::move(tenant));
  }
  return placed;
}

double height_of(const std::vector<Tenant>& placed) {
  double height = 0;
  for (const Tenant& tenant : placed) height = std::max(height, tenant.offset + tenant.bytes);
  return height;
}

// No one order is best for every function, so the usual three are tried.
std::vector<Tenant> tightest_placement(std::vector<Tenant> tenants) {
  using Rank = double (*)(const Tenant&);
  constexpr std::array<Rank, 3> ranks{
      [](const Tenant& t) { return t.bytes; },
      [](const Tenant& t) { return static_cast<double>(t.last_step - t.first_step); },
      [](const Tenant& t) { return static_cast<double>(t.last_step); }};
  std::vector<Tenant> best;
  for (const Rank rank : ranks) {
    std::stable_sort(tenants.begin(), tenants.end(),
                     [&](const Tenant& a, const Tenant& b) { return rank(a) > rank(b); });
    std::vector<Tenant> placed = place_in_turn(tenants);
    if (best.empty() || height_of(placed) < height_of(best)) best = std::move(placed);
  }
  return best;
}

// Shared memory makes one branch wait for another. That matters only while their tensors are small.
std::vector<Tenant> placement_for(const Variant& variant, std::vector<Tenant> tenants,
                                  const Ancestry& branches) {
  constexpr double most_bytes_for_branches = 8 << 20;
  std::vector<Tenant> tightest = tightest_placement(tenants);
  if (!gains_by_branches(variant, branches)) return tightest;
  for (Tenant& tenant : tenants) tenant.branches = &branches;
  std::vector<Tenant> apart = tightest_placement(tenants);
  const bool is_cheap = height_of(apart) <= std::max(height_of(tightest), most_bytes_for_branches);
  return is_cheap ? apart : tightest;
}

WorkspaceNeed need_of(const Program& program, const Variant& variant, Sizes sizes) {
  Exprs known = program.domain;
  known.insert(known.end(), variant.guard.begin(), variant.guard.end());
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
  for (Temporary& temporary : need.temporaries) {
    temporary.bytes = expr::bounds_of(temporary.bytes, loose, known).high;
    if (!program.depends_only_on_dimensions(temporary.bytes)) {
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
    return std::all_of(wide.begin(), wide.end(),
                       [&](const Expr& e) { return contains(narrow, e); });
  };
  if (std::any_of(cases.begin(), cases.end(), [&](const Exprs& c) { return implies(added, c); }))
    return;
  std::erase_if(cases, [&](const Exprs& c) { return implies(c, added); });
  cases.push_back(added);
}

}  // namespace

void plan_workspace(Variant& variant, const expr::Values& typical) {
  const Ancestry branches = ancestry_of(variant, false);
  const std::vector<Tenant> placed = placement_for(variant, tenants_of(variant, typical), branches);
  std::vector<std::set<size_t>> beneath(placed.size());  // directly or not
  variant.temporaries.clear();
  for (size_t i = 0; i < placed.size(); ++i) {
    std::vector<size_t> below;
    for (size_t other = i; other-- > 0;) {
      if (!placed[i].overlaps_in_time(placed[other]) || beneath[i].contains(other)) continue;
      below.push_back(other);
      beneath[i].insert(other);
      beneath[i].insert(beneath[other].begin(), beneath[other].end());
    }
    variant.temporaries.push_back({placed[i].temporary.name, placed[i].temporary.bytes, below});
  }
}

std::vector<size_t> temporaries_below(const std::vector<Temporary>& temporaries, size_t index) {
  return temporaries[index].below.value_or(index > 0 ? std::vector{index - 1}
                                                     : std::vector<size_t>{});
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

#include "program/decision_tree.hpp"

#include <map>

namespace precast {
namespace {

using VariantList = std::vector<const Variant*>;

bool picks_a_value(const Expr& condition) {
  return condition.op() == expr::Op::equal && condition[0].op() == expr::Op::variable &&
         condition[0].type() == expr::Type::integer && !condition[0].variable().is_u64 &&
         condition[1].is_integer_literal();
}

bool can_share(const Expr& first, const Expr& other) {
  return first == other || (picks_a_value(first) && picks_a_value(other) && first[0] == other[0]);
}

// The conditions from `depth` on that all the variants have in common.
Exprs common_run(const VariantList& variants, size_t depth) {
  const Exprs& guard = variants.front()->guard;
  Exprs run;
  for (size_t i = depth; i < guard.size(); ++i) {
    const auto has_it = [&](const Variant* v) {
      return i < v->guard.size() && v->guard[i] == guard[i];
    };
    if (!std::all_of(variants.begin(), variants.end(), has_it)) break;
    run.push_back(guard[i]);
  }
  return run;
}

Decisions decide(const VariantList& variants, size_t depth);

// For variants that share the condition at `depth`.
Decision test_for(const VariantList& variants, size_t depth) {
  const Exprs run = common_run(variants, depth);
  if (run.size() > most_nested_tests) {
    return {.kind = Decision::Kind::test_all,
            .conditions = run,
            .then = decide(variants, depth + run.size())};
  }
  return {
      .kind = Decision::Kind::test, .subject = run.front(), .then = decide(variants, depth + 1)};
}

// The first `depth` conditions of every variant are known to hold.
Decisions decide(const VariantList& variants, size_t depth) {
  Decisions decisions;
  for (auto next = variants.begin(); next != variants.end();) {
    if ((*next)->guard.size() == depth) {
      decisions.push_back({.kind = Decision::Kind::take, .variant = *next});
      break;
    }
    const Expr& condition = (*next)->guard[depth];
    std::map<int64_t, VariantList> groups;
    for (; next != variants.end() && (*next)->guard.size() > depth &&
           can_share(condition, (*next)->guard[depth]);
         ++next) {
      groups[picks_a_value(condition) ? (*next)->guard[depth][1].as_integer() : 0].push_back(*next);
    }
    if (groups.size() == 1) {
      decisions.push_back(test_for(groups.begin()->second, depth));
      continue;
    }
    Decision selection{.kind = Decision::Kind::select, .subject = condition[0]};
    for (const auto& [value, group] : groups) {
      selection.branches.push_back({value, decide(group, depth + 1)});
    }
    decisions.push_back(std::move(selection));
  }
  return decisions;
}

}  // namespace

Decisions build_decision_tree(const std::vector<Variant>& variants) {
  VariantList all;
  for (const Variant& variant : variants) all.push_back(&variant);
  return decide(all, 0);
}

}  // namespace precast

#include "check/cases.hpp"

#include <fmt/format.h>

#include <functional>
#include <set>

#include "check/goals.hpp"
#include "expr/print.hpp"
#include "expr/reasoning.hpp"
#include "expr/search.hpp"
#include "manifest/function_interface.hpp"

namespace precast::check {
namespace {

using expr::Op;
using expr::Values;

bool all_hold(const Exprs& conditions, const Values& values) {
  return std::all_of(conditions.begin(), conditions.end(),
                     [&](const Expr& condition) { return expr::holds_at(condition, values); });
}

double size_at(const Expr& e, const Values& values) {
  const expr::Evaluation evaluation = expr::evaluate(e, values);
  return evaluation.fault.empty() ? static_cast<double>(std::get<int64_t>(evaluation.value)) : 1e30;
}

bool mentions(const Expr& e, const std::string& name) {
  const std::vector<expr::Variable> variables = expr::variables_in(e);
  return std::any_of(variables.begin(), variables.end(),
                     [&](const expr::Variable& variable) { return variable.name == name; });
}

class Planner {
 public:
  explicit Planner(const BuiltEntry& built)
      : built_(built), variants_(*built.variants), always_(built.program->domain) {
    for (const Expr& fact : device_facts()) {
      always_.push_back(
          Expr::make(Op::equal, {fact, Expr::literal(built.device_facts.at(fact.text()))}));
    }
    for (const Parameter& parameter : built.program->parameters) {
      const Expr variable = Expr::of(parameter.variable());
      if (variable.type() == expr::Type::integer) {
        integers_.push_back(parameter.name);
        if (!parameter.variable().is_u64)
          preferences_.push_back(Expr::make(Op::greater, {variable, Expr()}));
      } else if (parameter.type.is_pointer && parameter.type.element->bytes > 1) {
        always_.push_back(
            Expr::make(Op::aligned, {variable, Expr::integer(parameter.type.element->bytes)}));
      }
    }
    if (built.declared->function != nullptr) note_tensors();
  }

  // Saved inputs exist only for the sizes of the examples, so each variant is tried with those.
  [[nodiscard]] Plan plan_for_saved_inputs(const Budget& budget) const {
    Plan plan;
    for (size_t variant = 0; variant < variants_.size(); ++variant) {
      if (variants_[variant].is_refusal) continue;
      const size_t count_before = plan.cases.size();
      std::string obstacle = "no saved call takes it";
      for (const manifest::Example& example : built_.declared->examples()) {
        const std::optional<Case> found = with_example(variant, example, Style::odd);
        if (!found || (budget.is_quick && plan.cases.size() > count_before)) continue;
        if (cost_of(*found, budget) <= 1) plan.cases.push_back(*found);
        obstacle = "every saved call that takes it is too large for this test";
      }
      if (plan.cases.size() == count_before) plan.obstacles[variant] = obstacle;
    }
    return plan;
  }

  Plan plan(const Budget& budget) {
    if (built_.declared->test().saved_inputs) return plan_for_saved_inputs(budget);
    Plan plan;
    std::set<std::string> seen;
    const auto add = [&](const Case& found) {
      if (seen.insert(describe(*built_.program, found.values)).second) plan.cases.push_back(found);
    };
    for (const manifest::Example& example : built_.declared->examples()) {
      const Case found = of_example(example);
      if (budget.is_quick) continue;
      const bool fits = cost_of(found, budget) <= 1;
      if (fits) add(found);
      plan.examples_left_out += fits ? 0 : 1;
    }
    // Cases aim at a part of the budget. All of it is used only if no smaller call takes a variant.
    const Budget for_first{budget.blocks / 8, budget.elements / 8};
    const Budget for_extra{budget.blocks / 32, budget.elements / 32};
    for (size_t variant = 0; variant < variants_.size(); ++variant) {
      if (variants_[variant].is_refusal) continue;
      const std::optional<Case> first =
          within_budget(variant, Style::odd, budget.is_quick ? for_extra : for_first);
      if (!first || cost_of(*first, budget) > 1) {
        plan.obstacles[variant] = first ? "every call that takes it is too large for this test"
                                        : "no call was found that takes it on this device";
        continue;
      }
      add(*first);
      if (budget.is_quick) continue;
      for (const Style style : {Style::large, Style::smallest}) {
        const std::optional<Case> extra = within_budget(variant, style, for_extra);
        if (extra && cost_of(*extra, for_extra) <= 1) add(*extra);
      }
    }
    return plan;
  }

  Case of_example(const manifest::Example& example) {
    for (size_t variant = 0; variant < variants_.size(); ++variant) {
      if (variants_[variant].is_refusal) continue;
      if (const std::optional<Case> found = with_example(variant, example, Style::plain))
        return *found;
    }
    throw wrong_input(example.location, "no variant accepts this example",
                      "`precast explain` shows why");
  }

 private:
  [[nodiscard]] std::optional<Case> with_example(size_t variant, const manifest::Example& example,
                                                 Style style) const {
    Exprs pinned;
    Values goals = goal_values(built_, variants_[variant], style);
    for (const auto& [name, value] : example.values) {
      const Expr variable = Expr::of(scalar_named(name, value).variable());
      const Expr literal = Expr::literal(value);
      goals[name.value] =
          variable.type() == expr::Type::real ? Expr::make(Op::to_float, {literal}).value() : value;
      pinned.push_back(Expr::make(Op::equal, {variable, literal}));
    }
    return nearest(variant, goals, style, pinned);
  }

  struct Shape {
    Exprs sizes;
    Exprs strides;
  };

  [[nodiscard]] const Parameter& scalar_named(const Text& name, const expr::Value& value) const {
    Strings known;
    for (const Parameter& parameter : built_.program->parameters) {
      if (parameter.type.is_pointer) continue;
      known.push_back(parameter.name);
      if (parameter.name != name.value) continue;
      const expr::Type type = parameter.type.expression_type();
      if (type == expr::Type::real || type == expr::type_of(value)) return parameter;
      throw wrong_input(name.location, fmt::format("`{}` is {}", name.value, expr::describe(type)));
    }
    throw wrong_input(name.location, fmt::format("there is no scalar parameter `{}`", name.value),
                      suggest(name.value, known));
  }

  // Elements should not overlap, so a stride that is a dimension of its own should be at least as
  // large as the span of each inner axis.
  void note_tensors() {
    const manifest::EntryPoint& entry = *built_.declared;
    const expr::Scope scope = manifest::function_scope(entry, manifest::general_scope(entry));
    std::set<std::string> sizes;
    for (const manifest::ArgumentSpec* tensor : entry.function->c_arguments()) {
      shapes_.push_back({manifest::resolve_sizes(tensor->sizes, scope),
                         manifest::resolve_sizes(tensor->strides, scope)});
      for (const Expr& size : shapes_.back().sizes) sizes.insert(size.text());
    }
    const auto is_free = [&](const Expr& stride) {
      return stride.op() == Op::variable && !sizes.contains(stride.text());
    };
    for (const auto& [extents, strides] : shapes_) {
      for (size_t outer = 0; outer < strides.size(); ++outer) {
        for (size_t inner = 0; inner < strides.size() && is_free(strides[outer]); ++inner) {
          if (strides[inner] == strides[outer] || (is_free(strides[inner]) && inner < outer))
            continue;
          const Expr span = Expr::make(Op::multiply, {extents[inner], strides[inner]});
          preferences_.push_back(Expr::make(Op::greater_equal, {strides[outer], span}));
        }
      }
    }
  }

  [[nodiscard]] size_t variant_taken(const Values& values) const {
    size_t variant = 0;
    while (variant < variants_.size() && !all_hold(variants_[variant].guard, values)) ++variant;
    return variant;
  }

  // As a multiple of the budget.
  [[nodiscard]] double cost_of(const Case& call, const Budget& budget) const {
    double blocks = 0;
    Exprs axes;
    for (const auto& grid : variants_[call.variant].grids) {
      blocks += size_at(grid[0], call.values) * size_at(grid[1], call.values) *
                size_at(grid[2], call.values);
      axes.insert(axes.end(), grid.begin(), grid.end());
    }
    double elements = 0;
    for (const std::string& name : shapes_.empty() ? integers_ : Strings{}) {
      const auto size = static_cast<double>(std::get<int64_t>(call.values.at(name)));
      const bool is_in_grid =
          std::any_of(axes.begin(), axes.end(), [&](const Expr& e) { return mentions(e, name); });
      elements = std::max(elements, is_in_grid ? size : size * blocks);
    }
    for (const auto& [sizes, strides] : shapes_) {
      if (std::all_of(sizes.begin(), sizes.end(), std::mem_fn(&Expr::is_literal))) continue;
      double count = 1;
      for (size_t axis = 0; axis < sizes.size(); ++axis) {
        const double size = size_at(sizes[axis], call.values);
        count *= size;
        if (!strides.empty())
          elements = std::max(elements, size * size_at(strides[axis], call.values));
      }
      elements = std::max(elements, count);
    }
    return std::max(blocks / budget.blocks, elements / budget.elements);
  }

  // Finds values that take this variant. If an earlier variant would take them first, the negation
  // of its guard is added to `conditions`, and the search is repeated.
  std::optional<Values> any_call(size_t variant, Exprs& conditions, Values values) const {
    for (const Parameter& parameter : built_.program->parameters) {
      if (!parameter.is_optional) continue;
      const Expr is_absent = Expr::make(Op::is_none, {Expr::of(parameter.variable())});
      if (contains(variants_[variant].guard, is_absent)) values[parameter.name] = int64_t{0};
    }
    while (true) {
      expr::Search search = expr::find_values(conditions, values);
      if (!search.has_found()) return std::nullopt;
      values = std::move(search.values);
      const size_t taken = variant_taken(values);
      if (taken == variant) return values;
      conditions.push_back(expr::negation(expr::all_of(variants_[taken].guard)));
    }
  }

  // The call that takes this variant, and whose values are as close to the goals as possible.
  std::optional<Case> nearest(size_t variant, const Values& goals, Style style,
                              const Exprs& pinned = {}) const {
    Exprs conditions = pinned;
    for (const Exprs* part : {&always_, &variants_[variant].guard, &variants_[variant].needs})
      conditions.insert(conditions.end(), part->begin(), part->end());
    if (style == Style::plain) pin_pointers(goals, conditions);
    std::optional<Values> values = any_call(variant, conditions, goals);
    if (!values) return std::nullopt;
    for (const Expr& preference : preferences_) {
      Exprs narrower = conditions;
      narrower.push_back(preference);
      if (std::optional<Values> better = any_call(variant, narrower, *values)) {
        values = std::move(better);
        conditions = std::move(narrower);
      }
    }

    const auto try_value = [&](const std::string& name, const expr::Value& value) {
      const expr::Value before = std::exchange(values->at(name), value);
      if (all_hold(conditions, *values) && variant_taken(*values) == variant) return true;
      values->at(name) = before;
      return false;
    };
    for (int pass = 0; pass < 2; ++pass) {  // changing one size may let another reach its goal
      for (const auto& [name, goal] : goals) {
        if (!contains(integers_, name)) {
          try_value(name, goal);
          continue;
        }
        const int64_t highest = built_.program->find_parameter(name)->type.element->highest();
        for (const int64_t value :
             values_near(name, std::max<int64_t>(std::get<int64_t>(goal), 1),
                         std::get<int64_t>(values->at(name)), conditions, style)) {
          if (value <= highest && try_value(name, value)) break;
        }
      }
    }
    return Case{std::move(*values), variant};
  }

  void pin_pointers(const Values& goals, Exprs& conditions) const {
    for (const Parameter& parameter : built_.program->parameters) {
      if (!parameter.type.is_pointer || goals.at(parameter.name) == expr::Value(int64_t{0}))
        continue;
      conditions.push_back(
          Expr::make(Op::aligned, {Expr::of(parameter.variable()), Expr::integer(256)}));
    }
  }

  // A wrong limit in a guard shows only close to that limit.
  void aim_at_limits(const VariantOutline& variant, Values& goals) const {
    constexpr int64_t farthest = int64_t{1} << 20;
    for (const std::string& name : integers_) {
      const Expr variable = Expr::of(built_.program->find_parameter(name)->variable());
      const int64_t limit = expr::range_under(variable, variant.guard).high;
      if (limit > 0 && limit <= farthest) goals[name] = limit;
    }
  }

  // Halves the goal that costs the most, until the call fits the budget or no goal can shrink.
  [[nodiscard]] std::optional<Case> within_budget(size_t variant, Style style,
                                                  const Budget& budget) const {
    Values goals = goal_values(built_, variants_[variant], style);
    if (style == Style::large) aim_at_limits(variants_[variant], goals);
    for (const manifest::Example& example : built_.declared->examples()) {
      for (const auto& [name, value] : example.values) {
        if (style == Style::odd && expr::type_of(value) == expr::Type::real)
          goals[name.value] = value;
      }
    }
    std::optional<Case> best = nearest(variant, goals, style);
    std::set<std::string> at_minimum;
    while (best && cost_of(*best, budget) > 1 && at_minimum.size() < integers_.size()) {
      const std::string name = costliest(*best, budget, at_minimum);
      const int64_t present = std::get<int64_t>(best->values.at(name));
      goals[name] = std::min(std::get<int64_t>(goals.at(name)), present) / 2;
      if (std::get<int64_t>(goals[name]) == 0) at_minimum.insert(name);
      best = nearest(variant, goals, style);
    }
    return best;
  }

  [[nodiscard]] std::string costliest(const Case& call, const Budget& budget,
                                      const std::set<std::string>& at_minimum) const {
    std::pair<std::pair<bool, int64_t>, std::string> worst{{false, INT64_MIN}, ""};
    for (const std::string& name : integers_) {
      if (at_minimum.contains(name)) continue;
      Case halved = call;
      const int64_t value = std::get<int64_t>(call.values.at(name));
      halved.values[name] = value / 2;
      worst = std::max(worst, {{cost_of(halved, budget) < cost_of(call, budget), value}, name});
    }
    return worst.second;
  }

  const BuiltEntry& built_;
  const std::vector<VariantOutline>& variants_;
  Exprs always_;
  Exprs preferences_;  // conditions to meet if the variant allows it
  Strings integers_;
  std::vector<Shape> shapes_;
};

}  // namespace

Plan plan_cases(const BuiltEntry& built, const Budget& budget) {
  return Planner(built).plan(budget);
}

Case case_of_example(const BuiltEntry& built, const manifest::Example& example) {
  return Planner(built).of_example(example);
}

std::string describe(const Program& program, const Values& values) {
  Strings scalars;
  Strings misaligned;
  for (const Parameter& parameter : program.parameters) {
    const expr::Value& value = values.at(parameter.name);
    if (!parameter.type.is_pointer) {
      scalars.push_back(parameter.name + "=" + expr::to_string(value));
    } else if (const int64_t address = std::get<int64_t>(value); address == 0) {
      scalars.push_back(parameter.name + "=NULL");
    } else if (address % 256 != 0 && parameter.handle_type.empty() && !parameter.reading) {
      misaligned.push_back(fmt::format("{}+{}", parameter.name, address % 256));
    }
  }
  return join(concatenate({scalars, misaligned}), ", ");
}

}  // namespace precast::check

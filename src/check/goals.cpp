#include "check/goals.hpp"

#include <cmath>
#include <set>

namespace precast::check {
namespace {

using expr::Op;

// Enough for a second iteration of a loop with the largest common step.
constexpr double looped_size = 290;
constexpr double blocks_along_an_axis = 2.3;
constexpr double undivided_size = 3;

std::set<std::string> integer_names_in(const Expr& e) {
  std::set<std::string> names;
  for (const expr::Variable& variable : expr::variables_in(e)) {
    if (variable.type == expr::Type::integer) names.insert(variable.name);
  }
  return names;
}

// For each size in a grid, finds a value that gives the grid more than two blocks.
void note_grid_sizes(const Expr& e, double divisor, std::map<std::string, double>& sizes) {
  if (e.op() == Op::variable) {
    sizes[e.text()] = std::max({sizes[e.text()], undivided_size, blocks_along_an_axis * divisor});
    return;
  }
  const bool divides =
      contains(std::array{Op::cdiv, Op::floor_divide, Op::truncating_divide}, e.op());
  if ((divides || e.op() == Op::shift_right) && e[1].is_integer_literal()) {
    const auto right = static_cast<double>(e[1].as_integer());
    divisor *= divides ? right : std::exp2(right);
  }
  if (e.op() == Op::multiply && !e[0].is_literal() && !e[1].is_literal())
    divisor = std::sqrt(divisor);
  for (const Expr& operand : e.operands()) note_grid_sizes(operand, divisor, sizes);
}

void collect_literals(const Expr& e, std::set<int64_t>& literals) {
  if (e.is_integer_literal()) literals.insert(e.as_integer());
  for (const Expr& operand : e.operands()) collect_literals(operand, literals);
}

double penalty_of(int64_t value, Style style) {
  if (style == Style::smallest) return 0;
  if (style != Style::odd) return value % 16 == 0 ? 0 : 0.3;
  if (value % 2 != 0) return 0;
  return value % 32 == 0 ? 0.9 : 0.3;
}

}  // namespace

expr::Values goal_values(const BuiltEntry& built, const VariantOutline& variant, Style style) {
  std::map<std::string, double> in_grids;
  for (const auto& grid : variant.grids) {
    for (const Expr& size : grid) note_grid_sizes(size, 1, in_grids);
  }
  constexpr double enlargement = 8;
  expr::Values values = built.device_facts;
  int64_t integers = 0;
  int reals = 0;
  for (const Parameter& parameter : built.program->parameters) {
    expr::Value& value = values[parameter.name];
    switch (parameter.type.expression_type()) {
      case expr::Type::pointer:
        value = aligned_address + (style == Style::odd ? parameter.type.element->bytes : 0);
        break;
      case expr::Type::boolean: value = style != Style::odd; break;
      case expr::Type::real: value = 0.625 + (0.25 * reals++); break;  // exact in every type
      default: {
        const auto known = in_grids.find(parameter.name);
        const double size = std::min(known != in_grids.end() ? known->second : looped_size, 1e9) *
                            (style == Style::large ? enlargement : 1);
        const int64_t goal = (static_cast<int64_t>(size) | 1) + (2 * integers++);
        value = std::min(style == Style::smallest ? 1 : goal, parameter.type.element->highest());
      }
    }
  }
  return values;
}

std::vector<int64_t> values_near(const std::string& name, int64_t goal, int64_t present,
                                 const Exprs& conditions, Style style) {
  std::set<int64_t> bases{goal, goal / 2, goal / 4, goal / 8, goal / 32, present};
  for (int64_t step = present / 4; step > goal; step /= 4) bases.insert(step);
  std::set<int64_t> literals;
  for (const Expr& condition : conditions) {
    if (integer_names_in(condition).contains(name)) collect_literals(condition, literals);
  }
  for (const int64_t literal : literals) {
    bases.insert({literal, literal / 2});
    if (literal > 1 && literal < goal) bases.insert((goal / literal | 1) * literal);
  }
  std::set<int64_t> near;
  for (const int64_t base : bases) {
    if (base < 0 || base > INT64_MAX / 2) continue;
    const int64_t round = base / 16 * 16;
    near.insert({base, base - 1, base + 1, base + 3, round, round - 16, round + 16});
  }
  near.erase(near.begin(), near.lower_bound(1));
  near.insert(present);

  const auto distance = [&](int64_t value) {
    const double size = std::max(static_cast<double>(value), 0.01);
    return std::abs(std::log(size / static_cast<double>(goal))) + penalty_of(value, style);
  };
  std::vector<int64_t> ranked(near.begin(), near.end());
  std::stable_sort(ranked.begin(), ranked.end(),
                   [&](int64_t a, int64_t b) { return distance(a) < distance(b); });
  return ranked;
}

}  // namespace precast::check

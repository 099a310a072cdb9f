#include "expr/search.hpp"

#include <bit>
#include <cmath>
#include <set>

#include "expr/linear.hpp"
#include "expr/real_intervals.hpp"
#include "expr/reasoning.hpp"
#include "expr/refutation.hpp"

namespace precast::expr {
namespace {

// One variable of the search. If it is not an integer, its range holds indices into `choices`.
struct SearchAxis {
  std::string name;
  std::vector<Value> choices;
};

using Box = std::vector<Range>;

// Returns the conditions that fail at `start`, and all that share a variable with them, directly or
// through other conditions.
Exprs connected_conditions(const Exprs& conditions, const Values& start) {
  Exprs chosen;
  std::set<std::string> names;
  std::vector<bool> is_chosen(conditions.size());
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (size_t i = 0; i < conditions.size(); ++i) {
      const std::vector<Variable> variables = variables_in(conditions[i]);
      const bool is_linked = std::any_of(variables.begin(), variables.end(),
                                         [&](const Variable& v) { return names.contains(v.name); });
      if (is_chosen[i] || (!is_linked && holds_at(conditions[i], start))) continue;
      is_chosen[i] = has_grown = true;
      chosen.push_back(conditions[i]);
      for (const Variable& variable : variables) names.insert(variable.name);
    }
  }
  return chosen;
}

void collect_numbers(const Expr& e, std::set<double>& numbers) {
  for (const Expr& operand : e.operands()) collect_numbers(operand, numbers);
  if (e.is_literal() && e.type() <= Type::real) {
    const double number = std::get<double>(Expr::make(Op::to_float, {e}).value());
    if (std::isfinite(number)) numbers.insert({number, number - 1, number + 1});
  }
}

std::vector<Value> choices_for(const Variable& variable, const Exprs& conditions,
                               const Value& first) {
  if (variable.type == Type::boolean) return {false, true};
  std::vector<Value> choices{first};
  if (variable.type == Type::pointer) {
    constexpr int64_t page = 4096;
    const int64_t base = std::get<int64_t>(first) / page * page;
    for (int64_t offset = page; offset > 0; offset /= 2) choices.emplace_back(base + offset);
    return choices;
  }
  std::set<double> numbers{0};
  for (const Expr& condition : conditions) collect_numbers(condition, numbers);
  double previous = -std::numeric_limits<double>::max();
  for (const double number : numbers) {
    choices.insert(choices.end(), {number, (std::exchange(previous, number) + number) / 2});
  }
  choices.insert(choices.end(), {std::numeric_limits<double>::infinity(),
                                 std::numeric_limits<double>::quiet_NaN()});
  return choices;
}

// Returns the number in the range with the most trailing zero bits. If any number in the range is
// divisible by a given power of two, this one is.
int64_t roundest_in(const Range& range) {
  if (range.is_point()) return range.low;
  if (range.low < 0 && range.high >= 0) return 0;
  const int shift = 63 - std::countl_zero(static_cast<uint64_t>(range.low ^ range.high));
  return range.high >> shift << shift;
}

class Searcher {
 public:
  Searcher(Exprs conditions, Values start)
      : conditions_(std::move(conditions)), values_(std::move(start)) {
    for (const Expr& condition : conditions_) {
      std::set<size_t>& used = axes_of_.emplace_back();
      for (const Variable& variable : variables_in(condition)) used.insert(axis_for(variable));
    }
  }

  Search run() {
    constexpr int few_boxes = 500;
    constexpr int most_boxes = 20'000;
    // Most searches end at once, and need no proof.
    if (std::optional<Search> result = attempt(few_boxes, true)) return *result;
    if (is_refuted(conditions_)) return {Search::Status::impossible};
    for (const bool starts_low : {true, false}) {
      if (std::optional<Search> result = attempt(most_boxes, starts_low)) return *result;
    }
    return {Search::Status::undecided};
  }

 private:
  // Returns nothing if it has looked at `boxes` boxes without reaching an answer.
  std::optional<Search> attempt(int boxes, bool starts_low) {
    budget_ = boxes;
    if (search(whole_, starts_low)) return Search{Search::Status::found, values_};
    if (budget_ <= 0) return std::nullopt;
    return Search{is_exhaustive_ ? Search::Status::impossible : Search::Status::untried};
  }

  size_t axis_for(const Variable& variable) {
    const auto [index, is_new] = indices_.emplace(variable.name, axes_.size());
    if (!is_new) return index->second;
    SearchAxis& axis = axes_.emplace_back(SearchAxis{variable.name, {}});
    if (variable.type == Type::integer) {
      whole_.push_back(range_under(Expr::of(variable), conditions_));
    } else {
      axis.choices = choices_for(variable, conditions_, values_.at(variable.name));
      whole_.push_back({0, static_cast<int64_t>(axis.choices.size()) - 1});
      is_exhaustive_ &= variable.type == Type::boolean;
    }
    return index->second;
  }

  template <typename Pick>
  void move_to(const Box& box, const Pick& pick) {
    for (size_t i = 0; i < box.size(); ++i) {
      const int64_t at = pick(box[i]);
      values_[axes_[i].name] =
          axes_[i].choices.empty() ? Value(at) : axes_[i].choices.at(static_cast<size_t>(at));
    }
  }

  // The range of a boolean uses 0 for false and 1 for true.
  [[nodiscard]] Range range_in(const Expr& e, const Box& box) const {
    constexpr Range either{0, 1};
    if (e.is_integer_literal()) return {e.as_integer(), e.as_integer()};
    if (e.type() == Type::boolean && e.is_literal()) return e.is(true) ? Range{1, 1} : Range{0, 0};
    if (e.op() == Op::variable) return box[indices_.at(e.variable().name)];
    const auto in_box = [&](const Expr& part) { return range_in(part, box); };
    for (const Expr& operand : e.operands()) {
      if (operand.type() <= Type::integer) continue;
      return range_through_floats(e, in_box).value_or(e.type() == Type::boolean ? either : Range{});
    }
    const Range left = range_in(e[0], box);
    if (left.is_empty()) return left;
    if (e.op() == Op::to_int) return left;
    if (e.op() == Op::logical_not) return {1 - left.high, 1 - left.low};
    if (e.op() == Op::conditional)
      return left.is_point() ? in_box(e[left.low == 1 ? 1 : 2]) : in_box(e[1]).joined(in_box(e[2]));
    if (e.op() == Op::logical_and || e.op() == Op::logical_or) return range_of_and_or(e, left, box);
    const Range right = e.operands().size() == 1 ? left : range_in(e[1], box);
    if (!is_comparison(e.op())) {
      return e.type() == Type::boolean ? either : range_of_operation(e.op(), left, right);
    }
    if (right.is_empty()) return right;
    const Range truth = range_of_comparison(e.op(), left, right);
    if (truth.is_point()) return truth;
    const Range difference = range_of_difference(e[0], e[1], in_box);
    return difference.is_empty() ? truth : range_of_comparison(e.op(), difference, {0, 0});
  }

  [[nodiscard]] Range range_of_and_or(const Expr& e, const Range& left, const Box& box) const {
    const int64_t decisive = e.op() == Op::logical_or ? 1 : 0;
    if (left.is_point()) return left.low == decisive ? left : range_in(e[1], box);
    const Range right = range_in(e[1], box);
    return right.is_point() && right.low == decisive ? right : Range{0, 1};
  }

  // Returns nothing if a condition is false in the whole box. Otherwise returns the axes of the
  // undecided condition that has the fewest values left to try. The set is empty if every condition
  // is true.
  std::optional<std::set<size_t>> open_axes(const Box& box) {
    std::set<size_t> open;
    double least_volume = std::numeric_limits<double>::infinity();
    move_to(box, [](const Range& range) { return range.low; });
    for (size_t i = 0; i < conditions_.size(); ++i) {
      const auto is_wide = [&](size_t axis) { return !box[axis].is_point(); };
      if (std::none_of(axes_of_[i].begin(), axes_of_[i].end(), is_wide)) {
        if (!holds_at(conditions_[i], values_)) return std::nullopt;
        continue;
      }
      const Range truth = range_in(conditions_[i], box);
      if (truth.is_empty() || truth.high == 0) return std::nullopt;
      if (truth.low == 1 && holds_at(conditions_[i], values_)) continue;
      double volume = 1;
      for (const size_t axis : axes_of_[i]) {
        volume *= static_cast<double>(box[axis].high) - static_cast<double>(box[axis].low) + 1;
      }
      if (volume > least_volume) continue;
      least_volume = volume;
      open.clear();
      std::copy_if(axes_of_[i].begin(), axes_of_[i].end(), std::inserter(open, open.end()),
                   is_wide);
    }
    return open;
  }

  bool search(const Box& box, bool starts_low) {
    const bool is_void = std::any_of(box.begin(), box.end(), [](Range r) { return r.is_empty(); });
    if (is_void || --budget_ <= 0) return false;
    const std::optional<std::set<size_t>> open = open_axes(box);
    if (!open) return false;
    if (open->empty()) return true;
    move_to(box, roundest_in);
    if (std::all_of(conditions_.begin(), conditions_.end(),
                    [&](const Expr& condition) { return holds_at(condition, values_); })) {
      return true;
    }

    const auto width = [&](size_t axis) {
      // Split a float or a pointer first. It has few choices, and its range gives no information.
      return axes_[axis].choices.empty()
                 ? static_cast<uint64_t>(box[axis].high) - static_cast<uint64_t>(box[axis].low)
                 : UINT64_MAX;
    };
    const size_t axis = *std::max_element(open->begin(), open->end(),
                                          [&](size_t a, size_t b) { return width(a) < width(b); });
    const int64_t cut = roundest_in(box[axis]);
    Box first = box;
    Box second = box;
    first[axis].high = cut - 1;
    second[axis].low = cut;
    if (starts_low == (cut <= 0)) std::swap(first, second);  // "low" is toward zero
    return search(first, starts_low) || search(second, starts_low);
  }

  Exprs conditions_;
  Values values_;
  std::vector<std::set<size_t>> axes_of_;  // by condition
  std::vector<SearchAxis> axes_;
  std::map<std::string, size_t> indices_;
  Box whole_;
  bool is_exhaustive_ = true;
  int budget_ = 0;
};

}  // namespace

bool holds_at(const Expr& condition, const Values& values) {
  const Evaluation evaluation = evaluate(condition, values);
  return evaluation.fault.empty() && std::get<bool>(evaluation.value);
}

Search find_values(const Exprs& conditions, const Values& start) {
  Exprs connected = connected_conditions(conditions, start);
  if (connected.empty()) return {Search::Status::found, start};
  if (!can_hold(connected)) return {Search::Status::impossible};
  return Searcher(std::move(connected), start).run();
}

}  // namespace precast::expr

#include "export/function/levels.hpp"

#include <fmt/format.h>

#include <numeric>
#include <set>

#include "manifest/function_interface.hpp"

namespace precast::exporter::function {
namespace {

using expr::Op;

constexpr int64_t hinted_unit = 16;

Expr is_hinted_multiple(const Expr& e) {
  return Expr::make(Op::equal, {Expr::make(Op::modulo, {e, Expr::integer(hinted_unit)}), Expr()});
}

struct Assumptions {
  bool are_pointers_aligned = false;
  std::map<std::string, int64_t> divisors{};  // by the text of an expression
  expr::Values values{};

  // Returns the greatest divisor of 16 that is known to divide the integer or address.
  [[nodiscard]] int64_t divisor_of(const Expr& e) const {
    if (const std::optional<int64_t> value = value_of(e))
      return std::gcd(*value % hinted_unit, hinted_unit);
    if (const auto known = divisors.find(e.text()); known != divisors.end()) return known->second;
    switch (e.op()) {
      case Op::variable:
        return e.type() == expr::Type::pointer && are_pointers_aligned ? hinted_unit : 1;
      case Op::negate: return divisor_of(e[0]);
      case Op::multiply: return std::min(divisor_of(e[0]) * divisor_of(e[1]), hinted_unit);
      case Op::max:
        // `max(n, 1)` is the stride of a tensor that may be empty. Assume that it is not empty: the
        // level's guard checks the hint anyway.
        if (are_pointers_aligned && e[1].is(int64_t{1})) return divisor_of(e[0]);
        [[fallthrough]];
      case Op::min:
      case Op::add:
      case Op::subtract: return std::min(divisor_of(e[0]), divisor_of(e[1]));
      default: return 1;
    }
  }

  [[nodiscard]] std::optional<int64_t> value_of(const Expr& e) const {
    const std::vector<expr::Variable> variables = expr::variables_in(e);
    if (e.type() != expr::Type::integer ||
        !std::all_of(variables.begin(), variables.end(),
                     [&](const auto& v) { return values.contains(v.name); })) {
      return std::nullopt;
    }
    const expr::Evaluation evaluation = expr::evaluate(e, values);
    return evaluation.fault.empty() ? std::optional(std::get<int64_t>(evaluation.value))
                                    : std::nullopt;
  }

  [[nodiscard]] Hint hint_for(const Expr& e) const {
    if (value_of(e) == 1) return Hint::one;
    return divisor_of(e) == hinted_unit ? Hint::multiple_of_16 : Hint::none;
  }
};

class LevelMaker {
 public:
  LevelMaker(const FunctionCase& function_case, const Path& path, const TracedSteps& trace)
      : case_(function_case), path_(path), trace_(trace) {
    for (const Temporary& temporary : trace.temporaries)
      certain_.divisors[temporary.name] = hinted_unit;
    Exprs known = function_case.domain();
    for (const Guard& guard : path.guards) known.push_back(guard.condition);
    for (const Expr& condition : known) learn(condition);
  }

  std::vector<SpecializationLevel> list() {
    const Assumptions aligned = aligned_rows();
    for (const manifest::Example& example : case_.spec().examples) {
      const std::optional<expr::Values> values = example_on_path(case_, example, path_);
      if (!values) continue;
      Assumptions exact = aligned;
      for (const auto& [name, value] : example.values)
        exact.values[name.value] = values->at(name.value);
      add(fmt::format("example{}", &example - case_.spec().examples.data() + 1), exact);
    }
    add("aligned", aligned);
    // Any level that accepts a call is correct for it, so the one with the most hints comes first.
    std::stable_sort(levels_.begin(), levels_.end(),
                     [](const Ranked& a, const Ranked& b) { return a.rank > b.rank; });
    std::erase_if(levels_, [](const Ranked& ranked) { return ranked.level.conditions.empty(); });
    add("general", certain_);
    std::vector<SpecializationLevel> levels;
    for (Ranked& ranked : levels_) levels.push_back(std::move(ranked.level));
    return levels;
  }

 private:
  struct Ranked {
    SpecializationLevel level;
    size_t rank = 0;
    std::set<std::string> condition_texts{};
  };

  void learn(const Expr& condition) {
    if (condition.op() != Op::equal || !condition[1].is_integer_literal()) return;
    const Expr& left = condition[0];
    if (left.op() == Op::variable) certain_.values[left.text()] = condition[1].value();
    if (left.op() == Op::modulo && left[1].is_integer_literal() && condition[1].is(int64_t{0})) {
      int64_t& divisor = certain_.divisors[left[0].text()];
      divisor = std::max(divisor, std::gcd(left[1].as_integer() % hinted_unit, hinted_unit));
    }
  }

  // Returns the lengths of rows and the declared strides. If all tensors are vectors, returns their
  // lengths.
  [[nodiscard]] Exprs row_lengths() const {
    Exprs of_matrices;
    Exprs of_vectors;
    for (const manifest::ArgumentSpec* tensor : case_.spec().c_arguments()) {
      const Exprs sizes = manifest::resolve_sizes(tensor->sizes, case_.scope());
      if (!sizes.empty()) (sizes.size() > 1 ? of_matrices : of_vectors).push_back(sizes.back());
      for (const Expr& stride : manifest::resolve_sizes(tensor->strides, case_.scope()))
        of_matrices.push_back(stride);
    }
    return of_matrices.empty() ? of_vectors : of_matrices;
  }

  [[nodiscard]] Assumptions aligned_rows() const {
    Assumptions aligned = certain_;
    aligned.are_pointers_aligned = true;
    Exprs conditions = path_.conditions();
    std::set<std::string> tried;
    for (const Expr& length : row_lengths()) {
      for (const expr::Variable& variable : expr::variables_in(length)) {
        if (!tried.insert(variable.name).second) continue;
        const Expr dimension = Expr::of(variable);
        Exprs narrower = conditions;
        narrower.push_back(is_hinted_multiple(dimension));
        narrower.push_back(Expr::make(Op::greater, {dimension, Expr()}));
        if (!is_ever_multiple_in_examples(variable.name) ||
            !find_call(case_, narrower, path_.sample).has_found())
          continue;
        conditions = std::move(narrower);
        aligned.divisors[variable.name] = hinted_unit;
      }
    }
    return aligned;
  }

  // Also returns true if no example gives this name a value.
  [[nodiscard]] bool is_ever_multiple_in_examples(const std::string& name) const {
    bool is_mentioned = false;
    for (const manifest::Example& example : case_.spec().examples) {
      const auto* given = find_named(example.values, name);
      if (given != nullptr && std::get<int64_t>(given->value) % hinted_unit == 0) return true;
      is_mentioned |= given != nullptr;
    }
    return !is_mentioned;
  }

  void add(std::string name, const Assumptions& assumed) {
    Ranked ranked{{std::move(name), {}, trace_}};
    for (TracedStep& step : ranked.level.trace.steps) {
      auto* traced = std::get_if<TracedKernel>(&step);
      if (traced == nullptr) continue;
      auto& [kernel, arguments] = traced->call;
      for (CallArgument& argument : arguments) choose_hints(argument, assumed);
      kernel->limit_hints(arguments);
      for (const CallArgument& argument : arguments) add_conditions(argument, ranked);
    }
    const auto is_same = [&](const Ranked& other) {
      return other.level.conditions == ranked.level.conditions;
    };
    if (std::none_of(levels_.begin(), levels_.end(), is_same)) levels_.push_back(std::move(ranked));
  }

  static void choose_hints(CallArgument& argument, const Assumptions& assumed) {
    for (CallArgument& item : argument.items) choose_hints(item, assumed);
    if (argument.hint != Hint::none) argument.hint = assumed.hint_for(argument.value);
    argument.is_hint_certain = true;  // the level's conditions guarantee it
  }

  void add_conditions(const CallArgument& argument, Ranked& ranked) const {
    for (const CallArgument& item : argument.items) add_conditions(item, ranked);
    const Expr& value = argument.value;
    if (argument.kind != CallArgument::Kind::value || argument.hint == Hint::none ||
        certain_.hint_for(value) == argument.hint) {
      return;
    }
    const Expr condition = argument.hint == Hint::one
                               ? Expr::make(Op::equal, {value, Expr::integer(1)})
                           : argument.type.is_pointer ? is_aligned(value)
                                                      : is_hinted_multiple(value);
    if (ranked.condition_texts.insert(condition.text()).second)
      ranked.level.conditions.push_back(condition);
    ++ranked.rank;
  }

  // A guard cannot refer to a temporary, which has no address yet. Temporaries are always aligned,
  // so only the offset is tested.
  [[nodiscard]] Expr is_aligned(const Expr& address) const {
    const bool has_offset = address.op() == Op::add;
    if (has_offset && certain_.divisor_of(address[0]) == hinted_unit)
      return is_hinted_multiple(address[1]);
    const bool is_offset_aligned = has_offset && certain_.divisor_of(address[1]) == hinted_unit;
    return Expr::make(Op::aligned,
                      {is_offset_aligned ? address[0] : address, Expr::integer(hinted_unit)});
  }

  const FunctionCase& case_;
  const Path& path_;
  const TracedSteps& trace_;
  Assumptions certain_;
  std::vector<Ranked> levels_;
};

}  // namespace

std::vector<SpecializationLevel> list_levels(const FunctionCase& function_case, const Path& path,
                                             const TracedSteps& trace) {
  return LevelMaker(function_case, path, trace).list();
}

std::optional<expr::Values> example_on_path(const FunctionCase& function_case,
                                            const manifest::Example& example, const Path& path) {
  Exprs conditions = path.conditions();
  expr::Values start = path.sample;
  for (const auto& [name, value] : example.values) {
    const Expr variable = Expr::of(function_case.program().find_parameter(name.value)->variable());
    const bool is_real = variable.type() == expr::Type::real;
    start[name.value] = is_real ? Expr::make(Op::to_float, {Expr::literal(value)}).value() : value;
    conditions.push_back(Expr::make(Op::equal, {variable, Expr::literal(value)}));
  }
  expr::Search search = find_call(function_case, conditions, start);
  return search.has_found() ? std::optional(std::move(search.values)) : std::nullopt;
}

}  // namespace precast::exporter::function

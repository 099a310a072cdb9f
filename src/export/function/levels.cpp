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
        return e.type() == expr::Type::pointer && (are_pointers_aligned || is_temporary(e))
                   ? hinted_unit
                   : 1;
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

std::vector<KernelCall*> calls_in(TracedSteps& trace) {
  std::vector<KernelCall*> calls;
  for (TracedStep& step : trace.steps) {
    if (auto* traced = std::get_if<TracedKernel>(&step)) calls.push_back(&traced->call);
  }
  return calls;
}

class LevelMaker {
 public:
  LevelMaker(const FunctionCase& function_case, const Path& path)
      : case_(function_case), path_(path) {
    if (function_case.spec().model) certain_.divisors[weights_parameter] = hinted_unit;
    if (function_case.program().is_internal()) certain_.divisors[staging_parameter] = hinted_unit;
    Exprs known = function_case.domain();
    for (const Guard& guard : path.guards) known.push_back(guard.condition);
    for (const Expr& condition : known) learn(condition);
  }

  std::vector<SpecializationLevel> draft(const TracedSteps& trace) {
    const Assumptions aligned = aligned_rows();
    for (const manifest::Example& example : case_.spec().examples) {
      const std::optional<expr::Values> values = example_on_path(case_, example, path_);
      if (!values) continue;
      Assumptions exact = aligned;
      for (const auto& [name, value] : example.values)
        exact.values[name.value] = values->at(name.value);
      add(fmt::format("example{}", &example - case_.spec().examples.data() + 1), exact, trace);
    }
    add("aligned", aligned, trace).has_fallbacks = true;
    sort_levels();
    std::erase_if(levels_, [](const Ranked& ranked) { return ranked.level.conditions.empty(); });
    Path unaligned = path_;
    unaligned.trace = path_.unaligned_trace;
    add("general", certain_, unaligned.trace ? read_steps(case_, unaligned) : trace);
    return take_levels();
  }

  std::vector<SpecializationLevel> choose(std::vector<SpecializationLevel> drafts,
                                          const HintSearch& search) {
    SpecializationLevel general = std::move(drafts.back());
    drafts.pop_back();
    std::vector<Ranked> fallbacks;
    for (SpecializationLevel& draft : drafts) {
      std::vector<HintChoices> choices;
      for (const KernelCall* call : calls_in(draft.trace))
        choices.push_back(search.choices_for(*call));
      if (draft.has_fallbacks) fallbacks = fallbacks_of(draft, choices);
      Ranked useful = narrowed(draft.name, draft.trace, choices, &HintChoices::useful);
      // If no hint matters, missing one costs nothing. They all stay, so that misses are still
      // counted.
      levels_.push_back(useful.rank > 0 ? std::move(useful) : Ranked{draft});
    }
    // A level may now be the same as a later one, and share its binaries. It then keeps its own
    // conditions, so that a call's variant has the same name whichever hints matter.
    for (size_t i = 0; i < levels_.size(); ++i) {
      for (size_t later = i + 1; later < levels_.size(); ++later) {
        if (levels_[i].level.conditions == levels_[later].level.conditions)
          levels_[i].level.conditions = drafts[i].conditions;
      }
    }
    sort_levels();
    std::vector<Ranked> candidates = std::exchange(levels_, {});
    std::move(fallbacks.begin(), fallbacks.end(), std::back_inserter(candidates));
    for (Ranked& candidate : candidates) {
      const auto takes_its_calls = [&](const Ranked& earlier) {
        return includes(candidate.level.conditions, earlier.level.conditions);
      };
      if (std::none_of(levels_.begin(), levels_.end(), takes_its_calls))
        levels_.push_back(std::move(candidate));
    }
    levels_.push_back({std::move(general)});
    return take_levels();
  }

 private:
  struct Ranked {
    SpecializationLevel level;
    size_t rank = 0;
    std::set<std::string> condition_texts{};
    bool has_integer_hints = false;
  };

  static Ranked start_level(std::string name, const TracedSteps& trace) {
    Ranked ranked{{std::move(name), trace.hints, trace}, trace.hints.size()};
    for (const Expr& hint : trace.hints) ranked.condition_texts.insert(hint.text());
    return ranked;
  }

  // Any level that accepts a call is correct for it, so the one with the most hints comes first.
  void sort_levels() {
    std::stable_sort(levels_.begin(), levels_.end(),
                     [](const Ranked& a, const Ranked& b) { return a.rank > b.rank; });
  }

  std::vector<SpecializationLevel> take_levels() {
    std::vector<SpecializationLevel> levels;
    for (Ranked& ranked : levels_) levels.push_back(std::move(ranked.level));
    return levels;
  }

  [[nodiscard]] Ranked narrowed(std::string name, const TracedSteps& trace,
                                const std::vector<HintChoices>& choices,
                                languages::Arguments HintChoices::* chosen) const {
    Ranked ranked = start_level(std::move(name), trace);
    auto choice = choices.begin();
    for (KernelCall* call : calls_in(ranked.level.trace)) {
      call->arguments = (*choice++).*chosen;
      for (CallArgument& argument : call->arguments) add_conditions(argument, ranked);
    }
    return ranked;
  }

  [[nodiscard]] std::vector<Ranked> fallbacks_of(const SpecializationLevel& level,
                                                 const std::vector<HintChoices>& choices) const {
    std::vector<Ranked> fallbacks;
    Ranked large = narrowed("large", level.trace, choices, &HintChoices::for_large_blocks);
    if (large.has_integer_hints) fallbacks.push_back(std::move(large));
    if (std::any_of(choices.begin(), choices.end(),
                    [](const HintChoices& choice) { return choice.do_pointers_help; }))
      fallbacks.push_back(narrowed("pointers", level.trace, choices, &HintChoices::pointers));
    for (Ranked& fallback : fallbacks) fallback.level.is_optional = true;
    return fallbacks;
  }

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

  // Returns the new level, or an earlier one with the same conditions.
  SpecializationLevel& add(std::string name, const Assumptions& assumed, const TracedSteps& trace) {
    Ranked ranked = start_level(std::move(name), trace);
    for (KernelCall* call : calls_in(ranked.level.trace)) {
      auto& [kernel, arguments] = *call;
      for (CallArgument& argument : arguments) choose_hints(argument, assumed);
      kernel->limit_hints(arguments);
      for (CallArgument& argument : arguments) add_conditions(argument, ranked);
    }
    for (Ranked& other : levels_) {
      if (other.level.conditions == ranked.level.conditions) return other.level;
    }
    return levels_.emplace_back(std::move(ranked)).level;
  }

  static void choose_hints(CallArgument& argument, const Assumptions& assumed) {
    for (CallArgument& item : argument.items) choose_hints(item, assumed);
    if (argument.hint != Hint::none) argument.hint = assumed.hint_for(argument.value);
  }

  // Also notes which hints are certain.
  void add_conditions(CallArgument& argument, Ranked& ranked) const {
    for (CallArgument& item : argument.items) add_conditions(item, ranked);
    const Expr& value = argument.value;
    if (!has_doubtful_hint(argument)) return;
    argument.is_hint_certain = certain_.hint_for(value) == argument.hint;
    if (argument.is_hint_certain) return;
    ranked.has_integer_hints |= !argument.type.is_pointer;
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
  Assumptions certain_;
  std::vector<Ranked> levels_;
};

}  // namespace

std::vector<SpecializationLevel> draft_levels(const FunctionCase& function_case, const Path& path,
                                              const TracedSteps& trace, HintSearch& search) {
  std::vector<SpecializationLevel> drafts = LevelMaker(function_case, path).draft(trace);
  for (const SpecializationLevel& draft : drafts) {
    if (draft.conditions.size() < 2) continue;
    for (const TracedStep& step : draft.trace.steps) {
      if (const auto* traced = std::get_if<TracedKernel>(&step))
        search.add(traced->call, fmt::format("analysing {} for {}", traced->step->name,
                                             function_case.target().name));
    }
  }
  return drafts;
}

std::vector<SpecializationLevel> choose_levels(const FunctionCase& function_case, const Path& path,
                                               std::vector<SpecializationLevel> drafts,
                                               const HintSearch& search) {
  if (drafts.size() < 2) return drafts;
  LevelMaker maker(function_case, path);
  return maker.choose(std::move(drafts), search);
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

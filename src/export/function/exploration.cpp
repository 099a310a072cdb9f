#include "export/function/exploration.hpp"

#include <fmt/format.h>

#include "expr/reasoning.hpp"

namespace precast::exporter::function {
namespace {

using expr::Op;

Exprs with(Exprs conditions, const Expr& added) {
  conditions.push_back(added);
  return conditions;
}

Guard read_guard(const messages::trace::Guard& traced, const FunctionCase& function_case) {
  const Expr expression = function_case.read(traced.expression);
  if (!traced.value) return {expr::truth(expression), false, traced.place};
  return {Expr::make(Op::equal, {expression, Expr::integer(*traced.value)}), true, traced.place};
}

Strings variable_names(const Expr& e) {
  Strings names;
  for (const expr::Variable& variable : expr::variables_in(e)) {
    if (!contains(names, variable.name)) names.push_back(variable.name);
  }
  return names;
}

// The last condition may be possible by itself, so the hint must exclude only their combination.
Diagnostic undecided_warning(const FunctionCase& function_case, const Exprs& conditions,
                             const Guard& guard) {
  constexpr size_t longest_shown = 400;
  const Strings terms = map_to_strings(conditions, [](const Expr& e) {
    const bool needs_brackets = e.op() == Op::logical_or || e.op() == Op::conditional;
    return needs_brackets ? "(" + e.text() + ")" : e.text();
  });
  const std::string all = join(terms, " and ");
  const bool is_shown = all.size() <= longest_shown;
  Diagnostic warning{
      fmt::format(
          "function `{}`: no call was found for which `{}`{}; if there is one, it returns 1002",
          function_case.spec().name.value, is_shown ? all : conditions.back().text(),
          is_shown || conditions.size() == 1 ? "" : " after the earlier branches"),
      function_case.locate(guard.place),
      "narrow `dims` so that the search can finish, which refuses the sizes that you leave out"};
  if (is_shown) {
    warning.hint += fmt::format(
        "; or add `not ({})` to `requires`, which refuses only the calls with that condition", all);
  }
  return warning;
}

}  // namespace

Exprs Path::conditions() const {
  Exprs all;
  for (const Guard& guard : guards) all.push_back(guard.condition);
  return all;
}

Path path_taken(const FunctionCase& function_case, const expr::Values& values,
                const worker::Answer& trace) {
  Path path{.sample = values, .trace = trace.shared_result<messages::trace::Trace>()};
  for (const messages::trace::Guard& traced : path.trace->guards)
    path.guards.push_back(read_guard(traced, function_case));
  return path;
}

expr::Search find_call(const FunctionCase& function_case, const Exprs& conditions,
                       const expr::Values& start) {
  Exprs all = function_case.domain();
  all.insert(all.end(), conditions.begin(), conditions.end());
  expr::Search search = expr::find_values(all, start);
  if (!search.has_found()) return search;
  for (const Parameter& parameter : function_case.program().parameters) {
    if (!parameter.is_dimension) continue;
    Exprs narrower = with(all, Expr::make(Op::greater, {Expr::of(parameter.variable()), Expr()}));
    expr::Search better = expr::find_values(narrower, search.values);
    if (!better.has_found()) continue;
    all = std::move(narrower);
    search = std::move(better);
  }
  return search;
}

Exploration::Exploration(const FunctionCase& function_case) : case_(&function_case) {
  expr::Search search = find_call(function_case, {}, function_case.plain_values());
  if (search.has_found()) pending_.push_back({{}, {.sample = std::move(search.values)}});
}

void Exploration::request(std::vector<worker::Job>& jobs) {
  first_job_ = jobs.size();
  for (const Region& region : pending_)
    jobs.push_back(case_->trace_job(region.start.sample, region.start.choices));
}

void Exploration::receive(const std::vector<worker::Answer>& answers, Diagnostics& warnings) {
  size_t job = first_job_;
  for (Region& region : std::exchange(pending_, {})) {
    const worker::Answer& trace = answers[job++];
    if (trace.problem() != nullptr) throw case_->error(*trace.problem(), region.start.sample);
    branch_from(std::move(region), trace, warnings);
  }
}

void Exploration::retry(const Path& path, size_t launch) {
  Region& region = pending_.emplace_back(Region{path.conditions(), path});
  ++region.start.choices[launch];
}

void Exploration::branch_from(Region region, const worker::Answer& trace, Diagnostics& warnings) {
  Path path = region.start;
  path.trace = trace.shared_result<messages::trace::Trace>();
  for (const messages::trace::Guard& traced : path.trace->guards) {
    const Guard guard = read_guard(traced, *case_);
    if (guard.condition.is(true) || contains(path.conditions(), guard.condition)) continue;
    if (guard.is_pin) check_pin(guard);
    if (!expr::holds_at(guard.condition, path.sample)) {
      throw Error(ExitStatus::failed,
                  {{fmt::format("function `{}`: `{}` does not fit in 64 bits with {}",
                                case_->spec().name.value, guard.condition.text(),
                                case_->describe(path.sample)),
                    case_->locate(guard.place), "narrow `dims`"}});
    }
    path.guards.push_back(guard);
    if (contains(region.conditions, guard.condition)) continue;
    if (guard.is_pin) {
      queue_other_values(region.conditions, region.start, guard, warnings);
    } else {
      queue(with(region.conditions, expr::negation(guard.condition)), region.start, guard,
            warnings);
    }
    region.conditions.push_back(guard.condition);
  }
  found_.push_back(std::move(path));
}

std::optional<expr::Values> Exploration::queue(Exprs conditions, const Path& from,
                                               const Guard& guard, Diagnostics& warnings) {
  const expr::Search search = find_call(*case_, conditions, from.sample);
  if (search.status == expr::Search::Status::undecided)
    warnings.warn(undecided_warning(*case_, conditions, guard));
  if (!search.has_found()) return std::nullopt;
  count_split(guard);
  pending_.push_back({std::move(conditions), from});
  pending_.back().start.sample = search.values;
  return search.values;
}

// Queues all the values at once. They are then traced in parallel, and too many values are noticed
// before any is traced.
void Exploration::queue_other_values(const Exprs& conditions, const Path& from, const Guard& pin,
                                     Diagnostics& warnings) {
  const Expr& pinned = pin.condition[0];
  const auto compared = [&](Op op, const Expr& value) { return Expr::make(op, {pinned, value}); };
  struct Gap {
    Expr above;
    Expr below;
  };
  const Expr no_bound = Expr::boolean(true);
  std::vector<Gap> gaps{{compared(Op::greater, pin.condition[1]), no_bound},
                        {no_bound, compared(Op::less, pin.condition[1])}};
  // A block size that is computed from `sm_count` has few values, but `sm_count` itself has
  // hundreds.
  constexpr size_t most_by_sm_count = 24;
  const bool is_by_any_sm_count = contains(variable_names(pinned), device_sm_count().text()) &&
                                  contains(case_->domain(), FunctionCase::sm_count_limit());
  const size_t queued_before = pending_.size();
  while (!gaps.empty()) {
    if (is_by_any_sm_count && pending_.size() > queued_before + most_by_sm_count) {
      throw PinsSmCount{case_->locate(pin.place)};
    }
    const Gap gap = gaps.back();
    gaps.pop_back();
    const Expr within = Expr::make(Op::logical_and, {gap.above, gap.below});
    const std::optional<expr::Values> sample = queue(with(conditions, within), from, pin, warnings);
    if (!sample) continue;
    const Expr value = Expr::literal(expr::evaluate(pinned, *sample).value);
    pending_.back().conditions.back() = compared(Op::equal, value);
    check_pin({pending_.back().conditions.back(), true, pin.place});
    gaps.push_back({compared(Op::greater, value), gap.below});
    gaps.push_back({gap.above, compared(Op::less, value)});
  }
}

void Exploration::count_split(const Guard& guard) {
  const messages::Place place = guard.place.value_or(messages::Place{});
  ++splits_.try_emplace({place.file, place.line}, Split{guard}).first->second.count;
  const manifest::FunctionSpec& spec = case_->spec();
  if (++region_count_ <= spec.most_variants) return;

  const Guard& worst =
      std::max_element(splits_.begin(), splits_.end(), [](const auto& a, const auto& b) {
        return a.second.count < b.second.count;
      })->second.guard;
  const std::string what = worst.is_pin
                               ? fmt::format("needs the value of `{}`", worst.condition[0].text())
                               : fmt::format("branches on `{}`", worst.condition.text());
  throw Error(
      ExitStatus::wrong_input,
      {{fmt::format("function `{}` needs more than {} variants, because this line {}",
                    spec.name.value, spec.most_variants, what),
        case_->locate(worst.place),
        fmt::format("in `dims`, list the values that `{}` really takes, or raise `max_variants`",
                    join(variable_names(worst.condition), "` or `"))}});
}

void Exploration::check_pin(const Guard& pin) const {
  // No block is larger than this, and one nearly as large takes minutes to compile.
  constexpr int64_t largest_block = int64_t{1} << 20;
  const manifest::FunctionSpec& spec = case_->spec();
  for (const std::string& name : variable_names(pin.condition)) {
    const bool has_range =
        find_named(spec.extents, name) != nullptr || name == device_sm_count().text();
    if (has_range || pin.condition[1].as_integer() <= largest_block) continue;
    throw wrong_input(case_->locate(pin.place),
                      fmt::format("function `{}` needs the value of `{}`, and `{}` has no range",
                                  spec.name.value, pin.condition[0].text(), name),
                      fmt::format(R"(add, for example, dims = {{ {} = "1..16384" }})", name));
  }
}

}  // namespace precast::exporter::function

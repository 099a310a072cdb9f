#include "export/kernel/levels.hpp"

namespace precast::exporter {
namespace {

using expr::Op;

// Adds the conditions under which the arguments' hints are true.
void add_hint_conditions(const languages::Arguments& arguments, Exprs& conditions) {
  for (const CallArgument& argument : arguments) {
    add_hint_conditions(argument.items, conditions);
    if (!has_doubtful_hint(argument)) continue;
    const Expr& value = argument.value;
    const Expr sixteen = Expr::integer(16);
    const bool is_u64 = value.op() == Op::variable && value.variable().is_u64;
    Expr condition;
    if (argument.hint == Hint::one) {
      condition = Expr::make(Op::equal, {value, Expr::integer(1)});
    } else if (argument.type.is_pointer || is_u64) {
      condition = Expr::make(Op::aligned, {value, sixteen});
    } else {
      condition =
          Expr::make(Op::equal, {Expr::make(Op::modulo, {value, sixteen}), Expr::integer(0)});
    }
    if (!contains(conditions, condition)) conditions.push_back(condition);
  }
}

Exprs hint_conditions(const languages::Arguments& arguments) {
  Exprs conditions;
  add_hint_conditions(arguments, conditions);
  return conditions;
}

bool has_hint(const languages::Arguments& arguments, Hint hint) {
  return std::any_of(arguments.begin(), arguments.end(), [&](const CallArgument& argument) {
    return has_hint(argument.items, hint) ||
           (has_doubtful_hint(argument) && argument.hint == hint && !argument.type.is_pointer);
  });
}

KernelCall with_pointer_hints_only(const KernelCall& call) {
  return {call.kernel, with_hints(call.arguments, [](const CallArgument& argument) {
            return argument.type.is_pointer;
          })};
}

}  // namespace

void request_hints(const KernelCall& call, const std::string& activity, HintSearch& search) {
  if (hint_conditions(call.arguments).size() < 2) return;
  search.add(call, activity);
  // An argument that is 1 is compiled in, so without it the kernel is another one.
  if (has_hint(call.arguments, Hint::one)) search.add(with_pointer_hints_only(call), activity);
}

std::vector<KernelLevel> list_levels(const KernelCall& call, const HintSearch& search) {
  if (hint_conditions(call.arguments).empty()) return {{"", call.arguments, {}}};
  const HintChoices choices = search.choices_for(call);
  // If no hint matters, missing one costs nothing. They all stay, so that misses are still counted.
  const languages::Arguments& first =
      hint_conditions(choices.useful).empty() ? call.arguments : choices.useful;
  std::vector<KernelLevel> levels{{"", first, hint_conditions(first)}};
  const auto add_fallback = [&](std::string name, const languages::Arguments& arguments) {
    const Exprs conditions = hint_conditions(arguments);
    const auto takes_its_calls = [&](const KernelLevel& earlier) {
      return includes(conditions, earlier.conditions);
    };
    if (choices.is_analysed && !conditions.empty() &&
        std::none_of(levels.begin(), levels.end(), takes_its_calls))
      levels.push_back({std::move(name), arguments, conditions, true});
  };
  if (has_hint(choices.for_large_blocks, Hint::multiple_of_16))
    add_fallback("large", choices.for_large_blocks);
  const bool has_ones = has_hint(call.arguments, Hint::one);
  if (has_ones) add_fallback("ones", choices.pointers);
  const HintChoices alone = has_ones ? search.choices_for(with_pointer_hints_only(call)) : choices;
  if (alone.do_pointers_help) add_fallback("pointers", alone.pointers);
  levels.push_back(
      {"general", with_hints(call.arguments, [](const CallArgument&) { return false; }), {}});
  return levels;
}

}  // namespace precast::exporter

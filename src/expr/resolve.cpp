#include <fmt/format.h>

#include "expr/evaluate.hpp"
#include "expr/syntax.hpp"

namespace precast::expr {
namespace {

void check_names(const Syntax& syntax, const Scope& scope) {
  if (syntax.op == Op::variable && !scope.contains(syntax.name)) {
    const Strings known = map_to_strings(scope, [](const auto& entry) { return entry.first; });
    throw wrong_input(syntax.location, fmt::format("unknown name `{}`", syntax.name),
                      suggest(syntax.name, known));
  }
  for (const Syntax& operand : syntax.operands) check_names(operand, scope);
}

// An operand that a constant condition skips is not type-checked. So `B is None or n % B == 0` is
// valid when `B` is None.
Expr build(const Syntax& syntax, const Scope& scope) {
  if (!syntax.name.empty() && scope.contains(syntax.name)) return scope.at(syntax.name);
  if (syntax.op == Op::literal) return Expr::literal(syntax.value);
  try {
    Exprs operands{build(syntax.operands[0], scope)};
    if (syntax.op == Op::logical_and && truth(operands[0]).is(false)) return operands[0];
    if (syntax.op == Op::logical_or && truth(operands[0]).is(true)) return operands[0];
    if (syntax.op == Op::conditional && truth(operands[0]).is_literal()) {
      return build(syntax.operands[truth(operands[0]).is(true) ? 1 : 2], scope);
    }
    for (size_t i = 1; i < syntax.operands.size(); ++i) {
      operands.push_back(build(syntax.operands[i], scope));
    }
    return Expr::make(syntax.op, std::move(operands));
  } catch (const TypeError& error) {
    throw wrong_input(syntax.location, error.what());
  }
}

}  // namespace

Strings names_in(const Syntax& syntax) {
  if (!syntax.name.empty()) return {syntax.name};
  Strings names;
  for (const Syntax& operand : syntax.operands) {
    for (std::string& name : names_in(operand)) names.push_back(std::move(name));
  }
  return names;
}

bool can_resolve(const Syntax& syntax, const Scope& scope) {
  if (syntax.op == Op::variable) return scope.contains(syntax.name);
  return std::all_of(syntax.operands.begin(), syntax.operands.end(),
                     [&](const Syntax& operand) { return can_resolve(operand, scope); });
}

Expr resolve(const Syntax& syntax, const Scope& scope) {
  check_names(syntax, scope);
  Expr e = build(syntax, scope);
  if (e.is_literal() || !variables_in(e).empty()) return e;
  Evaluation evaluation = evaluate(e, {});
  if (!evaluation.fault.empty()) {
    throw wrong_input(syntax.location, fmt::format("`{}` {}", e.text(), evaluation.fault));
  }
  return Expr::literal(std::move(evaluation.value));
}

Expr resolve_condition(const Syntax& syntax, const Scope& scope) {
  const Syntax negation{.op = Op::logical_not, .operands = {syntax}, .location = syntax.location};
  return Expr::make(Op::logical_not, {resolve(negation, scope)});
}

Expr resolve_integer(const Syntax& syntax, const Scope& scope) {
  const Expr e = resolve(syntax, scope);
  if (e.type() > Type::integer) {
    throw wrong_input(
        syntax.location, fmt::format("`{}` is {}, not an integer", e.text(), describe(e.type())),
        e.type() == Type::real ? "`/` gives a float; `//` rounds down and `cdiv` rounds up" : "");
  }
  return Expr::make(Op::to_int, {e});
}

Value resolve_constant(const Syntax& syntax, const Scope& scope) {
  const Expr e = resolve(syntax, scope);
  if (!e.is_literal()) {
    const std::string name = variables_in(e).front().name;
    throw wrong_input(
        syntax.location,
        fmt::format("this must be a constant, but `{}` is known only at run time", name),
        fmt::format("list its values instead: specialize = [{{ {} = [...] }}]", name));
  }
  return e.value();
}

}  // namespace precast::expr

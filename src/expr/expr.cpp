#include "expr/expr.hpp"

#include <algorithm>

#include "expr/evaluate.hpp"
#include "expr/print.hpp"
#include "expr/typing.hpp"

namespace precast::expr {

struct Expr::Node {
  Op op;
  Type type;
  std::vector<Expr> operands;
  Value value;
  Variable variable;
  std::string text;
};

Expr::Expr() : Expr(integer(0)) {}

Expr Expr::literal(Value value) {
  const Type type = type_of(value);
  // The digits of INT64_MIN do not fit in 64 bits without the sign, so they would not parse.
  const bool is_least = value == Value(std::numeric_limits<int64_t>::min());
  std::string text = is_least ? "(-9223372036854775807 - 1)" : to_string(value);
  return Expr(
      std::make_shared<Node>(Node{Op::literal, type, {}, std::move(value), {}, std::move(text)}));
}

Expr Expr::of(Variable variable) {
  const Type type = variable.type;
  std::string text = variable.name;
  return Expr(std::make_shared<Node>(
      Node{Op::variable, type, {}, {}, std::move(variable), std::move(text)}));
}

Expr Expr::node(Op op, Type type, std::vector<Expr> operands) {
  constexpr size_t longest_text = 65536;
  std::string text = print_operation(op, operands);
  if (text.size() > longest_text)
    throw TypeError("this expression is too long: the limit is 65536 characters");
  return Expr(std::make_shared<Node>(Node{op, type, std::move(operands), {}, {}, std::move(text)}));
}

Expr Expr::make(Op op, std::vector<Expr> operands) {
  std::variant<Expr, Type> typed = type_operation(op, operands);
  if (const Expr* equivalent = std::get_if<Expr>(&typed)) return *equivalent;
  const bool is_constant =
      std::all_of(operands.begin(), operands.end(), [](const Expr& e) { return e.is_literal(); });
  Expr built = node(op, std::get<Type>(typed), std::move(operands));
  if (!is_constant) return built;
  Evaluation evaluation = evaluate(built, {});
  return evaluation.fault.empty() ? literal(std::move(evaluation.value)) : built;
}

Op Expr::op() const { return node_->op; }
Type Expr::type() const { return node_->type; }
const std::vector<Expr>& Expr::operands() const { return node_->operands; }
const Value& Expr::value() const { return node_->value; }
const Variable& Expr::variable() const { return node_->variable; }
const std::string& Expr::text() const { return node_->text; }

Type type_of(const Value& value) {
  if (std::holds_alternative<bool>(value)) return Type::boolean;
  if (std::holds_alternative<int64_t>(value)) return Type::integer;
  if (std::holds_alternative<double>(value)) return Type::real;
  return std::holds_alternative<std::string>(value) ? Type::string : Type::none;
}

std::string describe(Type type) {
  switch (type) {
    case Type::boolean: return "a boolean";
    case Type::integer: return "an integer";
    case Type::real: return "a float";
    case Type::pointer: return "a pointer";
    case Type::string: return "a string";
    default: return "None";
  }
}

bool is_comparison(Op op) { return op >= Op::equal && op <= Op::greater_equal; }

Expr truth(const Expr& e) {
  switch (e.type()) {
    case Type::boolean: return e;
    case Type::none: return Expr::boolean(false);
    case Type::string: return Expr::boolean(!e.is(std::string()));
    case Type::pointer:
      throw TypeError("a pointer is neither true nor false; write `" + e.text() + " is not None`");
    default: return Expr::make(Op::not_equal, {e, Expr::integer(0)});
  }
}

Exprs conjuncts(const Expr& condition) {
  if (condition.is(true)) return {};
  if (condition.op() != Op::logical_and) return {condition};
  Exprs terms = conjuncts(condition[0]);
  for (const Expr& term : conjuncts(condition[1])) terms.push_back(term);
  return terms;
}

Expr all_of(const Exprs& conditions) {
  Expr all = Expr::boolean(true);
  for (const Expr& condition : conditions) all = Expr::make(Op::logical_and, {all, condition});
  return all;
}

std::vector<Variable> variables_in(const Expr& e) {
  if (e.op() == Op::variable) return {e.variable()};
  std::vector<Variable> variables;
  for (const Expr& operand : e.operands()) {
    for (Variable& variable : variables_in(operand)) variables.push_back(std::move(variable));
  }
  return variables;
}

const Variable& base_of(const Expr& pointer) {
  return pointer.op() == Op::variable ? pointer.variable() : base_of(pointer[0]);
}

bool can_fault(const Expr& e) {
  switch (e.op()) {
    case Op::variable: return e.variable().is_u64;
    case Op::negate:
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::power:
    case Op::shift_left:
    case Op::next_pow2:
    case Op::abs:
    case Op::to_int: return true;
    case Op::divide:
    case Op::floor_divide:
    case Op::modulo:
    case Op::truncating_divide:
    case Op::truncating_modulo:
    case Op::shift_right:
    case Op::cdiv: return !e[1].is_integer_literal() || e[1].as_integer() <= 0 || can_fault(e[0]);
    default: return std::any_of(e.operands().begin(), e.operands().end(), can_fault);
  }
}

}  // namespace precast::expr

#include "expr/typing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "expr/print.hpp"

namespace precast::expr {
namespace {

using Typed = std::variant<Expr, Type>;

bool is_number(const Expr& e) { return e.type() <= Type::real; }

[[noreturn]] void refuse_operand(Op op, const Expr& operand) {
  throw TypeError(fmt::format("`{}` cannot take `{}`, which is {}", spelling_of(op), operand.text(),
                              describe(operand.type())));
}

// Converts all operands to integers, or to floats if one is a float and `widest` allows that.
Type promote(Op op, Exprs& operands, Type widest = Type::real) {
  Type common = Type::integer;
  for (const Expr& operand : operands) {
    if (operand.type() > widest) refuse_operand(op, operand);
    common = std::max(common, operand.type());
  }
  for (Expr& operand : operands) {
    operand = Expr::make(common == Type::real ? Op::to_float : Op::to_int, {operand});
  }
  return common;
}

Typed type_conversion(Op op, Exprs& operands) {
  const Type wanted = op == Op::to_int ? Type::integer : Type::real;
  if (!is_number(operands[0])) refuse_operand(op, operands[0]);
  if (operands[0].type() == wanted) return operands[0];
  if (wanted == Type::real) operands[0] = Expr::make(Op::to_int, {operands[0]});
  return wanted;
}

Typed type_sum(Op op, Exprs& operands) {
  if (op == Op::add && operands[1].type() == Type::pointer) std::swap(operands[0], operands[1]);
  const bool moves_pointer = operands[0].type() == Type::pointer;
  if (moves_pointer && operands[1].type() != Type::integer) refuse_operand(op, operands[1]);
  const Type type = moves_pointer ? Type::pointer : promote(op, operands);
  if (operands[1].is(int64_t{0})) return operands[0];
  return type;
}

Typed type_product(Exprs& operands) {
  const Type type = promote(Op::multiply, operands);
  if (operands[1].is(int64_t{1})) return operands[0];
  if (operands[0].is(int64_t{1})) return operands[1];
  return type;
}

// A library links against libc alone, so a power of floats must be known at build time.
Typed type_power(Exprs& operands) {
  const bool has_negative_exponent =
      operands[1].is_integer_literal() && operands[1].as_integer() < 0;
  if (promote(Op::power, operands) == Type::integer && !has_negative_exponent) return Type::integer;
  if (!operands[0].is_literal() || !operands[1].is_literal()) {
    throw TypeError("`**` with a float or a negative exponent takes only constants");
  }
  const auto as_float = [](const Expr& e) {
    return std::get<double>(Expr::make(Op::to_float, {e}).value());
  };
  const double power = std::pow(as_float(operands[0]), as_float(operands[1]));
  if (!std::isfinite(power)) throw TypeError("this power is not a finite real number");
  return Expr::literal(power);
}

Typed type_bitwise(Op op, Exprs& operands) {
  const bool is_logical =
      operands[0].type() == Type::boolean && operands[1].type() == Type::boolean;
  if (is_logical && op == Op::bit_xor) return Expr::make(Op::not_equal, operands);
  if (is_logical && !can_fault(operands[1])) {
    return Expr::make(op == Op::bit_and ? Op::logical_and : Op::logical_or, operands);
  }
  promote(op, operands, Type::integer);
  if (is_logical) return truth(Expr::make(op, operands));
  return Type::integer;
}

// An integer is not converted to be compared with a float, because Python compares the two exactly.
Typed type_comparison(Op op, Exprs& operands) {
  const bool is_equality = op == Op::equal || op == Op::not_equal;
  if (is_equality && operands[0].type() == Type::pointer && operands[1].type() == Type::pointer)
    return Type::boolean;
  for (Expr& operand : operands) {
    if (operand.type() == Type::pointer) refuse_operand(op, operand);
    if (!is_number(operand)) {
      if (!is_equality) refuse_operand(op, operand);
      return Expr::boolean((operands[0] == operands[1]) == (op == Op::equal));
    }
    if (operand.type() == Type::boolean) operand = Expr::make(Op::to_int, {operand});
  }
  return Type::boolean;
}

// As in Python, `a or b` is one of its operands, whatever their type.
Typed type_connective(Op op, const Exprs& operands) {
  const bool is_and = op == Op::logical_and;
  const Expr& left = operands[0];
  const Expr& right = operands[1];
  const Expr test = truth(left);
  if (test.is_literal()) return test.is(is_and) ? right : left;
  if (left.type() != Type::boolean || right.type() != Type::boolean) {
    return Expr::make(Op::conditional, {test, is_and ? right : left, is_and ? left : right});
  }
  if (right.is(is_and)) return left;
  if (right.is(!is_and) && !can_fault(left)) return right;
  return Type::boolean;
}

Typed type_conditional(Exprs& operands) {
  operands[0] = truth(operands[0]);
  if (operands[0].is_literal()) return operands[operands[0].is(true) ? 1 : 2];
  if (operands[1].type() == Type::boolean && operands[2].type() == Type::boolean) {
    return Type::boolean;
  }
  Exprs branches{operands[1], operands[2]};
  const Type type = promote(Op::conditional, branches);
  std::copy(branches.begin(), branches.end(), operands.begin() + 1);
  return type;
}

Typed type_aligned(const Exprs& operands) {
  if (operands[0].type() != Type::pointer && operands[0].type() != Type::integer) {
    refuse_operand(Op::aligned, operands[0]);
  }
  const int64_t unit = operands[1].is_integer_literal() ? operands[1].as_integer() : 0;
  if (unit <= 0 || (unit & (unit - 1)) != 0) {
    throw TypeError("the second argument of `aligned` must be a constant power of two");
  }
  return Type::boolean;
}

}  // namespace

Typed type_operation(Op op, Exprs& operands) {
  if (is_comparison(op)) return type_comparison(op, operands);
  switch (op) {
    case Op::to_int:
    case Op::to_float: return type_conversion(op, operands);
    case Op::add:
    case Op::subtract: return type_sum(op, operands);
    case Op::multiply: return type_product(operands);
    case Op::power: return type_power(operands);
    case Op::bit_and:
    case Op::bit_or:
    case Op::bit_xor: return type_bitwise(op, operands);
    case Op::logical_and:
    case Op::logical_or: return type_connective(op, operands);
    case Op::conditional: return type_conditional(operands);
    case Op::aligned: return type_aligned(operands);
    case Op::divide: promote(op, operands); return Type::real;
    case Op::negate:
    case Op::floor_divide:
    case Op::modulo:
    case Op::min:
    case Op::max:
    case Op::abs: return promote(op, operands);
    case Op::logical_not:
      operands[0] = truth(operands[0]);
      if (operands[0].op() == Op::logical_not) return operands[0][0];
      return Type::boolean;
    case Op::is_none:
      if (operands[0].op() == Op::variable && operands[0].variable().may_be_null) {
        return Type::boolean;
      }
      return Expr::boolean(operands[0].type() == Type::none);
    default: return promote(op, operands, Type::integer);
  }
}

}  // namespace precast::expr

#include "expr/evaluate.hpp"

#include <runtime/arithmetic.h>

namespace precast::expr {
namespace {

template <typename Number>
bool compare(Op op, Number a, Number b) {
  switch (op) {
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::greater: return a > b;
    default: return a >= b;
  }
}

class Evaluator {
 public:
  explicit Evaluator(const Values& values) : values_(values) {}

  Evaluation run(const Expr& e) {
    Value value = any(e);
    return {std::move(value), fault_ == RT_FAULT_NONE ? "" : rt_fault_name(fault_)};
  }

 private:
  Value any(const Expr& e) {
    if (e.is_literal()) return e.value();
    if (e.op() == Op::variable) {
      if (e.variable().is_u64) return rt_from_unsigned(&fault_, bits(e));
      return values_.at(e.variable().name);
    }
    if (e.op() == Op::conditional) return any(boolean(e[0]) ? e[1] : e[2]);
    switch (e.type()) {
      case Type::boolean: return test(e);
      case Type::real: return float_operation(e);
      case Type::pointer: return address(e);
      default: return integer_operation(e);
    }
  }

  bool boolean(const Expr& e) { return std::get<bool>(any(e)); }
  int64_t integer(const Expr& e) { return std::get<int64_t>(any(e)); }
  double real(const Expr& e) { return std::get<double>(any(e)); }

  uint64_t bits(const Expr& e) {
    const bool is_variable = e.op() == Op::variable;
    return static_cast<uint64_t>(is_variable ? std::get<int64_t>(values_.at(e.variable().name))
                                             : integer(e));
  }

  int64_t address(const Expr& e) {
    const auto bytes =
        static_cast<uint64_t>(rt_multiply(&fault_, integer(e[1]), base_of(e).pointee_bytes));
    return static_cast<int64_t>(e.op() == Op::add ? bits(e[0]) + bytes : bits(e[0]) - bytes);
  }

  bool test(const Expr& e) {
    switch (e.op()) {
      case Op::logical_not: return !boolean(e[0]);
      case Op::logical_and: return boolean(e[0]) && boolean(e[1]);
      case Op::logical_or: return boolean(e[0]) || boolean(e[1]);
      case Op::is_none: return bits(e[0]) == 0;
      case Op::aligned: return bits(e[0]) % bits(e[1]) == 0;
      default: break;
    }
    const bool left_is_float = e[0].type() == Type::real;
    const bool right_is_float = e[1].type() == Type::real;
    if (left_is_float && right_is_float) return compare(e.op(), real(e[0]), real(e[1]));
    if (left_is_float) return compare(e.op(), 0.0, rt_compare_mixed(integer(e[1]), real(e[0])));
    if (right_is_float) return compare(e.op(), rt_compare_mixed(integer(e[0]), real(e[1])), 0.0);
    return compare(e.op(), integer(e[0]), integer(e[1]));
  }

  int64_t integer_operation(const Expr& e) {
    if (e.op() == Op::to_int) {
      if (e[0].type() == Type::real) return rt_float_to_int(&fault_, real(e[0]));
      return boolean(e[0]) ? 1 : 0;
    }
    const int64_t a = integer(e[0]);
    const int64_t b = e.operands().size() > 1 ? integer(e[1]) : 0;
    switch (e.op()) {
      case Op::negate: return rt_negate(&fault_, a);
      case Op::invert: return ~a;
      case Op::abs: return rt_abs(&fault_, a);
      case Op::next_pow2: return rt_next_pow2(&fault_, a);
      case Op::add: return rt_add(&fault_, a, b);
      case Op::subtract: return rt_subtract(&fault_, a, b);
      case Op::multiply: return rt_multiply(&fault_, a, b);
      case Op::floor_divide: return rt_floor_divide(&fault_, a, b);
      case Op::modulo: return rt_modulo(&fault_, a, b);
      case Op::power: return rt_power(&fault_, a, b);
      case Op::truncating_divide: return rt_truncating_divide(&fault_, a, b);
      case Op::truncating_modulo: return rt_truncating_modulo(&fault_, a, b);
      case Op::shift_left: return rt_shift_left(&fault_, a, b);
      case Op::shift_right: return rt_shift_right(&fault_, a, b);
      case Op::bit_and: return a & b;
      case Op::bit_or: return a | b;
      case Op::bit_xor: return a ^ b;
      case Op::cdiv: return rt_cdiv(&fault_, a, b);
      case Op::min: return rt_min(a, b);
      case Op::max: return rt_max(a, b);
      default: throw std::logic_error("not an integer operation: " + e.text());
    }
  }

  double float_operation(const Expr& e) {
    if (e.op() == Op::to_float) return static_cast<double>(integer(e[0]));
    if (e[0].type() == Type::integer) return rt_divide(&fault_, integer(e[0]), integer(e[1]));
    const double a = real(e[0]);
    const double b = e.operands().size() > 1 ? real(e[1]) : 0;
    switch (e.op()) {
      case Op::negate: return -a;
      case Op::abs: return rt_float_abs(a);
      case Op::add: return a + b;
      case Op::subtract: return a - b;
      case Op::multiply: return a * b;
      case Op::divide: return rt_float_divide(&fault_, a, b);
      case Op::floor_divide: return rt_float_floor_divide(&fault_, a, b);
      case Op::modulo: return rt_float_modulo(&fault_, a, b);
      case Op::min: return rt_float_min(a, b);
      case Op::max: return rt_float_max(a, b);
      default: throw std::logic_error("not a float operation: " + e.text());
    }
  }

  const Values& values_;
  RtFault fault_ = RT_FAULT_NONE;
};

}  // namespace

Evaluation evaluate(const Expr& e, const Values& values) { return Evaluator(values).run(e); }

}  // namespace precast::expr

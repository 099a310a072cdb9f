#include "expr/bounds.hpp"

#include <fmt/format.h>

#include "expr/reasoning.hpp"

namespace precast::expr {
namespace {

class Bounder {
 public:
  Bounder(const std::map<std::string, Bounds>& loose, const Exprs& conditions)
      : loose_(loose), conditions_(conditions) {}

  [[nodiscard]] Bounds of(const Expr& e) const {
    const std::vector<Variable> variables = variables_in(e);
    if (std::none_of(variables.begin(), variables.end(),
                     [&](const Variable& variable) { return loose_.contains(variable.name); })) {
      return {e, e};
    }
    if (e.op() == Op::variable) return loose_.at(e.variable().name);
    if (e.op() == Op::conditional) return hull({of(e[1]), of(e[2])});
    if (e.op() == Op::to_int && e[0].type() == Type::boolean) return {Expr(), Expr::integer(1)};
    return of_operation(e);
  }

 private:
  static Bounds hull(const std::vector<Bounds>& all) {
    Bounds whole = all.front();
    for (const Bounds& part : all) {
      if (part.low != whole.low) whole.low = Expr::make(Op::min, {whole.low, part.low});
      if (part.high != whole.high) whole.high = Expr::make(Op::max, {whole.high, part.high});
    }
    return whole;
  }

  [[nodiscard]] bool is_never_negative(const Expr& e) const {
    if (e.type() == Type::integer) return range_under(e, conditions_).low >= 0;
    if (e.is_literal()) return std::get<double>(e.value()) >= 0;
    const bool keeps_sign = e.op() == Op::to_float || e.op() == Op::multiply ||
                            e.op() == Op::divide || e.op() == Op::add;
    return keeps_sign && std::all_of(e.operands().begin(), e.operands().end(),
                                     [&](const Expr& part) { return is_never_negative(part); });
  }

  [[nodiscard]] Bounds of_operation(const Expr& e) const {
    const auto make = [&](const Expr& a, const Expr& b) {
      return Expr::make(e.op(), e.operands().size() == 1 ? Exprs{a} : Exprs{a, b});
    };
    const Bounds left = of(e[0]);
    Bounds right = e.operands().size() == 1 ? left : of(e[1]);
    const auto corners = [&] {
      std::vector<Bounds> all;
      for (const Expr* a : {&left.low, &left.high}) {
        for (const Expr* b : {&right.low, &right.high}) all.push_back({make(*a, *b), make(*a, *b)});
      }
      return hull(all);
    };
    const bool has_positive_right = is_never_negative(e.operands().back());
    switch (e.op()) {
      case Op::add:
      case Op::min:
      case Op::max:
      case Op::next_pow2:
      case Op::to_int:
      case Op::to_float: return {make(left.low, right.low), make(left.high, right.high)};
      case Op::subtract: return {make(left.low, right.high), make(left.high, right.low)};
      case Op::negate: return {make(left.high, {}), make(left.low, {})};
      case Op::multiply:
      case Op::shift_left:
        if (!has_positive_right || !is_never_negative(e[0])) return corners();
        return {make(at_least(left.low, 0), at_least(right.low, 0)), make(left.high, right.high)};
      case Op::floor_divide:
      case Op::divide:
      case Op::cdiv:
        if (!has_positive_right) break;
        // A call that divides by zero fails, and needs no memory.
        if (e[1].type() == Type::integer) right = {at_least(right.low, 1), at_least(right.high, 1)};
        if (!is_never_negative(e[0])) return corners();
        return {make(left.low, right.high), make(left.high, right.low)};
      case Op::modulo:
        if (has_positive_right) return {Expr(), right.high};
        break;
      case Op::bit_and:
        if (is_never_negative(e[0])) return {Expr(), left.high};
        break;
      default: break;
    }
    throw TypeError(fmt::format("no bound is known for `{}`", e.text()));
  }

  [[nodiscard]] static Expr at_least(const Expr& e, int64_t least) {
    return Expr::make(Op::max, {e, Expr::integer(least)});
  }

  const std::map<std::string, Bounds>& loose_;
  const Exprs& conditions_;
};

}  // namespace

Bounds bounds_of(const Expr& e, const std::map<std::string, Bounds>& loose,
                 const Exprs& conditions) {
  return Bounder(loose, conditions).of(e);
}

}  // namespace precast::expr

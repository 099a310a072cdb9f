#include "expr/print_code.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "expr/print.hpp"

namespace precast::expr {
namespace {

struct RuntimeFunction {
  std::string_view name;
  bool can_fault = true;
};

const std::map<Op, RuntimeFunction>& runtime_functions(Type operand_type) {
  static const std::map<Op, RuntimeFunction> for_integers{
      {Op::negate, {"rt_negate"}},
      {Op::abs, {"rt_abs"}},
      {Op::next_pow2, {"rt_next_pow2"}},
      {Op::add, {"rt_add"}},
      {Op::subtract, {"rt_subtract"}},
      {Op::multiply, {"rt_multiply"}},
      {Op::divide, {"rt_divide"}},
      {Op::floor_divide, {"rt_floor_divide"}},
      {Op::modulo, {"rt_modulo"}},
      {Op::power, {"rt_power"}},
      {Op::truncating_divide, {"rt_truncating_divide"}},
      {Op::truncating_modulo, {"rt_truncating_modulo"}},
      {Op::shift_left, {"rt_shift_left"}},
      {Op::shift_right, {"rt_shift_right"}},
      {Op::cdiv, {"rt_cdiv"}},
      {Op::min, {"rt_min", false}},
      {Op::max, {"rt_max", false}},
  };
  static const std::map<Op, RuntimeFunction> for_floats{
      {Op::to_int, {"rt_float_to_int"}},  {Op::abs, {"rt_float_abs", false}},
      {Op::divide, {"rt_float_divide"}},  {Op::floor_divide, {"rt_float_floor_divide"}},
      {Op::modulo, {"rt_float_modulo"}},  {Op::min, {"rt_float_min", false}},
      {Op::max, {"rt_float_max", false}},
  };
  return operand_type == Type::real ? for_floats : for_integers;
}

std::string literal_code(const Expr& e) {
  if (e.type() == Type::boolean) return e.is(true) ? "true" : "false";
  if (e.type() == Type::integer) return integer_code(e.as_integer());
  const double value = std::get<double>(e.value());
  if (std::isnan(value)) return "RT_NAN";
  const std::string magnitude = std::isinf(value) ? "RT_INFINITY" : to_string(std::abs(value));
  return std::signbit(value) ? "(-" + magnitude + ")" : magnitude;
}

class CodePrinter {
 public:
  explicit CodePrinter(const CodeNames& names) : names_(names) {}

  std::string print(const Expr& e) {
    if (e.is_literal()) return literal_code(e);
    if (e.op() == Op::variable) return variable(e.variable());
    if (e.type() == Type::pointer) {
      return fmt::format("({} {} (uint64_t)rt_multiply({}, {}, {}))", print(e[0]),
                         spelling_of(e.op()), names_.fault, print(e[1]), base_of(e).pointee_bytes);
    }
    if (is_comparison(e.op())) return comparison(e);
    const auto& functions = runtime_functions(e[0].type());
    const auto function = functions.find(e.op());
    return function != functions.end() ? call(function->second, e) : operation(e);
  }

 private:
  [[nodiscard]] std::string variable(const Variable& variable) const {
    std::string place = names_.variable(variable);
    if (variable.is_u64) return fmt::format("rt_from_unsigned({}, {})", names_.fault, place);
    switch (variable.type) {
      case Type::integer: return fmt::format("rt_int({})", place);
      case Type::real: return "(double)" + place;
      case Type::pointer: return "(uint64_t)(uintptr_t)" + place;
      default: return place;
    }
  }

  std::string call(const RuntimeFunction& function, const Expr& e) {
    std::vector<std::string> arguments;
    if (function.can_fault) arguments.push_back(names_.fault);
    for (const Expr& operand : e.operands()) arguments.push_back(print(operand));
    return fmt::format("{}({})", function.name, fmt::join(arguments, ", "));
  }

  std::string comparison(const Expr& e) {
    std::string left = print(e[0]);
    std::string right = print(e[1]);
    if (e[0].type() == Type::integer && e[1].type() == Type::real) {
      left = fmt::format("rt_compare_mixed({}, {})", left, std::exchange(right, "0"));
    } else if (e[0].type() == Type::real && e[1].type() == Type::integer) {
      right = fmt::format("rt_compare_mixed({}, {})", right, std::exchange(left, "0"));
    }
    return fmt::format("({} {} {})", left, spelling_of(e.op()), right);
  }

  std::string operation(const Expr& e) {
    const std::string first = print(e[0]);
    // See rt_int for why integer results pass through it.
    const std::string_view open = e.type() == Type::integer ? "rt_int(" : "(";
    switch (e.op()) {
      case Op::to_int: return fmt::format("rt_int({})", first);
      case Op::to_float: return "(double)" + first;
      case Op::is_none: return fmt::format("({} == 0)", first);
      case Op::logical_not: return "!" + first;
      case Op::logical_and:
      case Op::logical_or:
        // A set in `dims` makes a long chain, and Clang allows only 256 levels of brackets.
        return fmt::format("({} {} {})",
                           e[0].op() == e.op() ? first.substr(1, first.size() - 2) : first,
                           e.op() == Op::logical_and ? "&&" : "||", print(e[1]));
      case Op::conditional:
        return fmt::format("{}{} ? {} : {})", open, first, print(e[1]), print(e[2]));
      case Op::aligned: {
        const bool is_u64 = e[0].op() == Op::variable && e[0].variable().is_u64;
        return fmt::format("({} % {} == 0)", is_u64 ? names_.variable(e[0].variable()) : first,
                           print(e[1]));
      }
      case Op::negate:
      case Op::invert: return fmt::format("{}{}{})", open, spelling_of(e.op()), first);
      default: return fmt::format("{}{} {} {})", open, first, spelling_of(e.op()), print(e[1]));
    }
  }

  const CodeNames& names_;
};

}  // namespace

std::string to_code(const Expr& e, const CodeNames& names) { return CodePrinter(names).print(e); }

std::string integer_code(int64_t value) {
  if (value == std::numeric_limits<int64_t>::min()) return "INT64_MIN";
  return value < 0 ? fmt::format("({})", value) : std::to_string(value);
}

}  // namespace precast::expr

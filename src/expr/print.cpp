#include "expr/print.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/strings.hpp"

namespace precast::expr {
namespace {

constexpr auto operator_table = std::to_array<Operator>({
    {Op::conditional, "if", Precedence::conditional, 3},
    {Op::logical_or, "or", Precedence::logical_or, 2},
    {Op::logical_and, "and", Precedence::logical_and, 2},
    {Op::logical_not, "not", Precedence::logical_not, 1},
    {Op::equal, "==", Precedence::comparison, 2},
    {Op::not_equal, "!=", Precedence::comparison, 2},
    {Op::less, "<", Precedence::comparison, 2},
    {Op::less_equal, "<=", Precedence::comparison, 2},
    {Op::greater, ">", Precedence::comparison, 2},
    {Op::greater_equal, ">=", Precedence::comparison, 2},
    {Op::is_none, "is None", Precedence::comparison, 1},
    {Op::bit_or, "|", Precedence::bit_or, 2},
    {Op::bit_xor, "^", Precedence::bit_xor, 2},
    {Op::bit_and, "&", Precedence::bit_and, 2},
    {Op::shift_left, "<<", Precedence::shift, 2},
    {Op::shift_right, ">>", Precedence::shift, 2},
    {Op::add, "+", Precedence::sum, 2},
    {Op::subtract, "-", Precedence::sum, 2},
    {Op::multiply, "*", Precedence::product, 2},
    {Op::divide, "/", Precedence::product, 2},
    {Op::floor_divide, "//", Precedence::product, 2},
    {Op::modulo, "%", Precedence::product, 2},
    {Op::negate, "-", Precedence::unary, 1},
    {Op::invert, "~", Precedence::unary, 1},
    {Op::power, "**", Precedence::power, 2},
    {Op::cdiv, "cdiv", Precedence::call, 2},
    {Op::min, "min", Precedence::call, 2},
    {Op::max, "max", Precedence::call, 2},
    {Op::next_pow2, "next_pow2", Precedence::call, 1},
    {Op::abs, "abs", Precedence::call, 1},
    {Op::aligned, "aligned", Precedence::call, 2},
    {Op::to_int, "int", Precedence::call, 1},
    {Op::to_float, "float", Precedence::call, 1},
    {Op::truncating_divide, "c_div", Precedence::call, 2},
    {Op::truncating_modulo, "c_mod", Precedence::call, 2},
});

const Operator& operator_of(Op op) {
  return *std::find_if(operator_table.begin(), operator_table.end(),
                       [op](const Operator& entry) { return entry.op == op; });
}

Precedence precedence_of(const Expr& e) {
  if (!e.operands().empty()) return operator_of(e.op()).precedence;
  return e.text().starts_with('-') ? Precedence::unary : Precedence::call;
}

// Adds brackets unless `e` binds more tightly than `outer`. With `allow_equal`, binding equally
// tightly is enough.
std::string operand_text(const Expr& e, Precedence outer, bool allow_equal) {
  const Precedence inner = precedence_of(e);
  return inner > outer || (inner == outer && allow_equal) ? e.text() : "(" + e.text() + ")";
}

std::string float_text(double value) {
  if (!std::isfinite(value)) return fmt::format("float('{}')", value);
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::span<const Operator> operators() { return operator_table; }

std::string_view spelling_of(Op op) { return operator_of(op).spelling; }

std::string to_string(const Value& value) {
  switch (type_of(value)) {
    case Type::boolean: return std::get<bool>(value) ? "True" : "False";
    case Type::integer: return std::to_string(std::get<int64_t>(value));
    case Type::real: return float_text(std::get<double>(value));
    case Type::string: return "'" + std::get<std::string>(value) + "'";
    default: return "None";
  }
}

std::string text_of_all(const Exprs& conditions) {
  Exprs terms;
  std::copy_if(conditions.begin(), conditions.end(), std::back_inserter(terms),
               [](const Expr& condition) { return !condition.is(true); });
  if (terms.size() <= 1) return all_of(terms).text();
  Strings texts;
  for (const Expr& term : terms)
    texts.push_back(operand_text(term, Precedence::logical_and, texts.empty()));
  return join(texts, " and ");
}

std::string print_operation(Op op, const Exprs& operands) {
  const Operator& entry = operator_of(op);
  const auto operand = [&](size_t index, bool allow_equal) {
    return operand_text(operands[index], entry.precedence, allow_equal);
  };
  if (entry.precedence == Precedence::call) {
    const Strings arguments = map_to_strings(operands, [](const Expr& e) { return e.text(); });
    return fmt::format("{}({})", entry.spelling, join(arguments, ", "));
  }
  switch (op) {
    case Op::conditional:
      return fmt::format("{} if {} else {}", operand(1, false), operand(0, false),
                         operand(2, true));
    case Op::is_none: return operand(0, false) + " is None";
    case Op::logical_not:
      if (operands[0].op() == Op::is_none) return operands[0][0].text() + " is not None";
      return "not " + operand(0, true);
    case Op::negate:
    case Op::invert: return std::string(entry.spelling) + operand(0, true);
    default: break;
  }
  const bool groups_leftward = op != Op::power && !is_comparison(op);
  return fmt::format("{} {} {}", operand(0, groups_leftward), entry.spelling,
                     operand(1, op == Op::power));
}

}  // namespace precast::expr

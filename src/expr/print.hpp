// Prints expressions in Python's syntax. The parser reads the text back as the same expression.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "expr/expr.hpp"

namespace precast::expr {

// clang-format off
enum class Precedence {
  conditional, logical_or, logical_and, logical_not, comparison,
  bit_or, bit_xor, bit_and, shift, sum, product, unary, power, call,
};
// clang-format on

struct Operator {
  Op op;
  std::string_view spelling;
  Precedence precedence;  // `call` for a function
  size_t arity;
};

std::span<const Operator> operators();
std::string_view spelling_of(Op op);

std::string to_string(const Value& value);
// Returns the text of `all_of(conditions)`, even if it is longer than an Expr may be.
std::string text_of_all(const Exprs& conditions);
std::string print_operation(Op op, const Exprs& operands);

}  // namespace precast::expr

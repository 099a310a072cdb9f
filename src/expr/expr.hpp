// The one expression language, for grids, guards, sizes, addresses and scalar arguments.
//
// An Expr is immutable and well typed, and is folded as it is built. Conversions are explicit
// nodes, so code that walks a tree does not need Python's promotion rules.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace precast::expr {

// Strings and None exist only as constants. They are compared at build time and never emitted.
enum class Type { boolean, integer, real, pointer, string, none };

// A pointer's value is its address, as an integer.
using Value = std::variant<bool, int64_t, double, std::string, std::monostate>;

// clang-format off
enum class Op {
  literal, variable,
  negate, invert, logical_not,
  add, subtract, multiply, divide, floor_divide, modulo, power,
  truncating_divide, truncating_modulo,
  shift_left, shift_right, bit_and, bit_or, bit_xor,
  equal, not_equal, less, less_equal, greater, greater_equal, is_none,
  logical_and, logical_or, conditional,  // conditional: condition, then, otherwise
  cdiv, min, max, next_pow2, abs, aligned, to_int, to_float,
};
// clang-format on

struct Variable {
  std::string name;
  Type type = Type::integer;
  int64_t lowest = std::numeric_limits<int64_t>::min();
  int64_t highest = std::numeric_limits<int64_t>::max();
  // A u64 above INT64_MAX can be passed to a kernel, but overflows in arithmetic.
  bool is_u64 = false;
  int64_t pointee_bytes = 1;  // `pointer + 1` moves this far
  bool may_be_null = false;
};

struct TypeError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

class Expr {
 public:
  // Makes the integer 0.
  Expr();
  static Expr literal(Value value);
  static Expr integer(int64_t value) { return literal(value); }
  static Expr boolean(bool value) { return literal(value); }
  static Expr of(Variable variable);
  // Throws TypeError. An operation on constants that faults is not folded and is not an error yet,
  // because it may never be evaluated.
  static Expr make(Op op, std::vector<Expr> operands);

  [[nodiscard]] Op op() const;
  [[nodiscard]] Type type() const;
  [[nodiscard]] const std::vector<Expr>& operands() const;
  [[nodiscard]] const Expr& operator[](size_t index) const { return operands().at(index); }
  [[nodiscard]] const Value& value() const;
  [[nodiscard]] const Variable& variable() const;
  // Returns the expression in Python's syntax. Expressions with equal text are equal.
  [[nodiscard]] const std::string& text() const;

  [[nodiscard]] bool is_literal() const { return op() == Op::literal; }
  [[nodiscard]] bool is(const Value& constant) const { return is_literal() && value() == constant; }
  [[nodiscard]] bool is_integer_literal() const { return is_literal() && type() == Type::integer; }
  [[nodiscard]] int64_t as_integer() const { return std::get<int64_t>(value()); }
  bool operator==(const Expr& other) const { return text() == other.text(); }

 private:
  struct Node;
  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
  static Expr node(Op op, Type type, std::vector<Expr> operands);

  std::shared_ptr<const Node> node_;
};

using Exprs = std::vector<Expr>;

Type type_of(const Value& value);
// Returns the type's name for a message, with its article: "an integer".
std::string describe(Type type);
bool is_comparison(Op op);

// Returns Python's `bool(e)`.
Expr truth(const Expr& e);
// Returns the terms of an `and`, without those that are the constant True.
Exprs conjuncts(const Expr& condition);
Expr all_of(const Exprs& conditions);
std::vector<Variable> variables_in(const Expr& e);
// Returns the variable that a pointer expression starts from.
const Variable& base_of(const Expr& pointer);
// Returns false if no values can make the expression overflow or divide by zero.
bool can_fault(const Expr& e);

}  // namespace precast::expr

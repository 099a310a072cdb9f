// Derives facts from a set of conditions, without splitting into cases: a range for each
// subexpression, its known divisors, and the order of the two operands of each comparison.
#pragma once

#include <map>
#include <optional>

#include "expr/intervals.hpp"

namespace precast::expr {

// A condition, and whether it is taken to be true.
using Claim = std::pair<Expr, bool>;

struct Claims {
  std::vector<Claim> simple;        // with no `and`, `or` or `not` at the top
  std::vector<Claim> alternatives;  // an `and` or `or` of which at least one operand is as claimed

  explicit Claims(const Exprs& conditions);
  void add(const Expr& condition, bool holds);
};

// The possible results of comparing one number with another.
struct Order {
  bool may_be_less = true;
  bool may_be_equal = true;
  bool may_be_greater = true;
  bool may_be_nan = true;

  [[nodiscard]] Order reversed() const {
    return {may_be_greater, may_be_equal, may_be_less, may_be_nan};
  }
  [[nodiscard]] Order within(const Order& other) const {
    return {may_be_less && other.may_be_less, may_be_equal && other.may_be_equal,
            may_be_greater && other.may_be_greater, may_be_nan && other.may_be_nan};
  }
  [[nodiscard]] bool is_empty() const {
    return !may_be_less && !may_be_equal && !may_be_greater && !may_be_nan;
  }
};

// Returns true if `e` is an operation and all of its operands are integers.
bool has_integer_operands(const Expr& e);
// Returns the operation's result, or nothing if it faults.
std::optional<int64_t> fold(Op op, const std::vector<int64_t>& operands);

// The facts that follow from some claims.
class Knowledge {
 public:
  explicit Knowledge(const std::vector<Claim>& simple_claims);

  [[nodiscard]] bool is_consistent() const { return is_consistent_; }
  [[nodiscard]] Range range_of(const Expr& e) const;
  [[nodiscard]] Order order_of(const Expr& left, const Expr& right) const;
  // Returns nothing if the condition may be either true or false.
  [[nodiscard]] std::optional<bool> truth_of(const Expr& condition) const;

 private:
  [[nodiscard]] Range range_from_operands(const Expr& e) const;
  [[nodiscard]] int64_t divisor_of(const Expr& e) const;
  void learn(const Expr& condition, bool holds);
  void learn_range(const Expr& e, const Range& range);
  void narrow_operands(const Expr& e, const Range& result);

  // The keys of these maps are the texts of expressions.
  std::map<std::string, Range> ranges_;
  std::map<std::string, int64_t> divisors_;
  std::map<std::string, bool> truths_;
  std::map<std::pair<std::string, std::string>, Order> orders_;
  bool is_consistent_ = true;
};

}  // namespace precast::expr

#include "expr/inequalities.hpp"

#include <runtime/arithmetic.h>

#include <bit>
#include <numeric>
#include <utility>

namespace precast::expr {
namespace {

using Monomial = std::vector<size_t>;  // the unknowns of a product, sorted
using Terms = std::map<Monomial, int64_t>;

struct Polynomial {
  Terms terms{};  // no coefficient is zero, and the constant has the empty monomial
  bool is_too_large = false;

  static Polynomial constant(int64_t value) {
    Polynomial result;
    result.add_term({}, value, 1);
    return result;
  }

  void add_term(const Monomial& monomial, int64_t coefficient, int64_t factor) {
    constexpr size_t most_terms = 32;
    RtFault fault = RT_FAULT_NONE;
    int64_t& sum = terms[monomial];
    sum = rt_add(&fault, sum, rt_multiply(&fault, coefficient, factor));
    is_too_large |= fault != RT_FAULT_NONE || sum == INT64_MIN || terms.size() > most_terms;
    if (sum == 0 || is_too_large) terms.erase(monomial);
  }

  [[nodiscard]] Polynomial plus(const Polynomial& other, int64_t factor) const {
    Polynomial result{terms, is_too_large || other.is_too_large};
    for (const auto& [monomial, coefficient] : other.terms)
      result.add_term(monomial, coefficient, factor);
    return result;
  }

  Polynomial operator+(const Polynomial& other) const { return plus(other, 1); }
  Polynomial operator-(const Polynomial& other) const { return plus(other, -1); }
  Polynomial operator-(int64_t number) const { return *this - constant(number); }
  Polynomial operator-() const { return Polynomial() - *this; }

  Polynomial operator*(const Polynomial& other) const {
    Polynomial result{{}, is_too_large || other.is_too_large};
    for (const auto& [left, coefficient] : terms) {
      for (const auto& [right, factor] : other.terms) {
        Monomial both;
        std::merge(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(both));
        result.add_term(both, coefficient, factor);
      }
    }
    return result;
  }
};

// A set of inequalities `polynomial >= 0`. Dropping one can lose a proof, but never makes one
// wrong.
class InequalitySystem {
 public:
  void add(Polynomial row) {
    if (row.is_too_large) return;
    int64_t constant = std::exchange(row.terms[{}], 0);
    row.terms.erase(Monomial{});
    has_contradiction_ |= row.terms.empty() && constant < 0;
    if (row.terms.empty()) return;
    // The unknowns are integers, so `2 * x - 1 >= 0` is `x - 1 >= 0`.
    int64_t divisor = 0;
    for (const auto& [monomial, coefficient] : row.terms) divisor = std::gcd(divisor, coefficient);
    for (auto& [monomial, coefficient] : row.terms) coefficient /= divisor;
    RtFault fault = RT_FAULT_NONE;
    constant = rt_floor_divide(&fault, constant, divisor);
    int64_t& tightest = rows_.emplace(std::move(row.terms), constant).first->second;
    tightest = std::min(tightest, constant);
  }

  // Consumes the rows, so it can be called only once.
  bool is_contradictory() {
    while (!has_contradiction_ && !rows_.empty()) eliminate(cheapest_unknown());
    return has_contradiction_;
  }

 private:
  // Prefers an unknown whose coefficients are 1, because eliminating it loses no information about
  // divisibility.
  [[nodiscard]] Monomial cheapest_unknown() const {
    struct Side {
      size_t rows = 0;
      bool has_factor = false;
    };
    std::map<Monomial, std::pair<Side, Side>> uses;
    for (const auto& [terms, constant] : rows_) {
      for (const auto& [monomial, coefficient] : terms) {
        Side& side = coefficient > 0 ? uses[monomial].first : uses[monomial].second;
        ++side.rows;
        side.has_factor |= std::abs(coefficient) > 1;
      }
    }
    const auto cost = [](const auto& use) {
      const auto& [lower, upper] = use.second;
      return std::pair(lower.has_factor && upper.has_factor, lower.rows * upper.rows);
    };
    return std::min_element(uses.begin(), uses.end(),
                            [&](const auto& a, const auto& b) { return cost(a) < cost(b); })
        ->first;
  }

  void eliminate(const Monomial& unknown) {
    constexpr size_t most_rows = 400;
    std::vector<std::pair<Polynomial, int64_t>> lower;
    std::vector<std::pair<Polynomial, int64_t>> upper;
    for (const auto& [terms, constant] : rows_) {
      const auto found = terms.find(unknown);
      if (found == terms.end()) continue;
      (found->second > 0 ? lower : upper)
          .emplace_back(Polynomial{terms} + Polynomial::constant(constant),
                        std::abs(found->second));
    }
    std::erase_if(rows_, [&](const auto& row) { return row.first.contains(unknown); });
    for (const auto& [low, low_factor] : lower) {
      for (const auto& [high, high_factor] : upper) {
        if (rows_.size() >= most_rows) return;
        add(Polynomial().plus(low, high_factor).plus(high, low_factor));
      }
    }
  }

  std::map<Terms, int64_t> rows_;  // maps a row's other terms to its constant
  bool has_contradiction_ = false;
};

class InequalityWriter {
 public:
  explicit InequalityWriter(const Knowledge& knowledge) : knowledge_(knowledge) {}

  InequalitySystem system;

  void add_order(const Expr& left, const Expr& right) {
    const Order order = knowledge_.order_of(left, right);
    const Polynomial difference = polynomial_of(left) - polynomial_of(right);
    const int64_t gap = order.may_be_equal ? 0 : 1;
    if (!order.may_be_less) system.add(difference - gap);
    if (!order.may_be_greater) system.add(-difference - gap);
  }

 private:
  Polynomial new_unknown() { return {{{{unknown_count_++}, 1}}}; }

  // `e` must be evaluated whenever the claims hold, so that it is known not to fault.
  Polynomial polynomial_of(const Expr& e) {
    if (const auto known = known_.find(e.text()); known != known_.end()) return known->second;
    Polynomial result = e.operands().empty() ? new_unknown() : polynomial_of_operation(e);
    if (result.is_too_large) result = new_unknown();
    const Range range = knowledge_.range_of(e);
    for (const Polynomial& margin : margins_of(result, range, INT64_MAX)) system.add(margin);
    return known_[e.text()] = range.is_point() ? Polynomial::constant(range.low) : result;
  }

  // Returns the distances from the value to the ends of its range, which are never negative. An end
  // whose magnitude is `limit` or more is skipped.
  static std::vector<Polynomial> margins_of(const Polynomial& value, Range range, int64_t limit) {
    std::vector<Polynomial> margins;
    if (range.low > -limit && range.low < limit) margins.push_back(value - range.low);
    if (range.high > -limit && range.high < limit) margins.push_back(-(value - range.high));
    return margins;
  }

  Polynomial polynomial_of_operation(const Expr& e) {
    if (e.op() == Op::conditional) {
      const std::optional<bool> truth = knowledge_.truth_of(e[0]);
      return truth ? polynomial_of(e[*truth ? 1 : 2]) : new_unknown();
    }
    if (!has_integer_operands(e)) return new_unknown();
    const Polynomial a = polynomial_of(e[0]);
    if (e.operands().size() == 1) return polynomial_of_unary(e.op(), a, knowledge_.range_of(e[0]));
    const Polynomial b = polynomial_of(e[1]);
    switch (e.op()) {
      case Op::add: return a + b;
      case Op::subtract: return a - b;
      case Op::multiply:
        bound_product(a, knowledge_.range_of(e[0]), b, knowledge_.range_of(e[1]));
        return a * b;
      case Op::min:
      case Op::max: return polynomial_of_min_or_max(e, a, b);
      case Op::floor_divide:
      case Op::cdiv:
      case Op::modulo: return polynomial_of_division(e, a, b);
      default: return polynomial_of_bits(e.op(), a, knowledge_.range_of(e[1]));
    }
  }

  Polynomial polynomial_of_unary(Op op, const Polynomial& a, const Range& range) {
    if (op == Op::negate || (op == Op::abs && range.high <= 0)) return -a;
    if (op == Op::invert) return -a - 1;
    if (op == Op::abs && range.low >= 0) return a;
    Polynomial result = new_unknown();
    if (op == Op::abs || op == Op::next_pow2) system.add(result - a);
    if (op == Op::abs) system.add(result + a);
    if (op == Op::next_pow2 && range.low > 0) system.add(a + a - result - 1);
    return result;
  }

  Polynomial polynomial_of_min_or_max(const Expr& e, const Polynomial& a, const Polynomial& b) {
    const bool is_min = e.op() == Op::min;
    const Order order = knowledge_.order_of(e[0], e[1]);
    if (!order.may_be_greater) return is_min ? a : b;
    if (!order.may_be_less) return is_min ? b : a;
    Polynomial result = new_unknown();
    for (const Polynomial* side : {&a, &b}) system.add(is_min ? *side - result : result - *side);
    return result;
  }

  Polynomial polynomial_of_division(const Expr& e, const Polynomial& a, const Polynomial& b) {
    const Range divisor = knowledge_.range_of(e[1]);
    if (divisor.low < 0 && divisor.high > 0) return new_unknown();
    const Polynomial top = divisor.low < 0 ? -a : a;
    const Polynomial bottom = divisor.low < 0 ? -b : b;
    if (e.op() == Op::modulo) return a - b * quotient(top, bottom);
    Polynomial result = e.op() == Op::cdiv ? -quotient(-top, bottom) : quotient(top, bottom);
    bound_product(result, knowledge_.range_of(e), b, divisor);
    return result;
  }

  // A shift by a constant, and a mask of the low bits, are arithmetic with a power of two.
  Polynomial polynomial_of_bits(Op op, const Polynomial& a, const Range& right) {
    constexpr int64_t longest_shift = 62;
    if (!right.is_point() || right.low < 0 || right.low == INT64_MAX) return new_unknown();
    if (op == Op::bit_and && std::has_single_bit(static_cast<uint64_t>(right.low) + 1)) {
      const Polynomial unit = Polynomial::constant(right.low + 1);
      return a - unit * quotient(a, unit);
    }
    if ((op != Op::shift_left && op != Op::shift_right) || right.low > longest_shift)
      return new_unknown();
    const Polynomial unit = Polynomial::constant(int64_t{1} << right.low);
    return op == Op::shift_left ? a * unit : quotient(a, unit);
  }

  // Returns the quotient, rounded down. `bottom` must be positive.
  Polynomial quotient(const Polynomial& top, const Polynomial& bottom) {
    if (top.is_too_large || bottom.is_too_large) return new_unknown();
    const auto [entry, is_new] = quotients_.try_emplace({top.terms, bottom.terms});
    if (is_new) {
      entry->second = new_unknown();
      const Polynomial remainder = top - entry->second * bottom;
      system.add(remainder);
      system.add(bottom - remainder - 1);
    }
    return entry->second;
  }

  // With `a >= 1` and `b >= 0`, `(a - 1) * b` is not negative, so `a * b >= b`.
  void bound_product(const Polynomial& a, Range a_range, const Polynomial& b, Range b_range) {
    constexpr int64_t largest_useful = int64_t{1} << 16;
    for (const Polynomial& left : margins_of(a, a_range, largest_useful)) {
      for (const Polynomial& right : margins_of(b, b_range, largest_useful))
        system.add(left * right);
    }
  }

  const Knowledge& knowledge_;
  size_t unknown_count_ = 0;
  std::map<std::string, Polynomial> known_;  // by the text of an expression
  std::map<std::pair<Terms, Terms>, Polynomial> quotients_;
};

}  // namespace

bool are_contradictory(const std::vector<Claim>& simple_claims, const Knowledge& knowledge) {
  InequalityWriter writer(knowledge);
  for (const auto& [condition, holds] : simple_claims) {
    if (is_comparison(condition.op()) && has_integer_operands(condition))
      writer.add_order(condition[0], condition[1]);
  }
  return writer.system.is_contradictory();
}

}  // namespace precast::expr

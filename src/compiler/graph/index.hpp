// Integer arithmetic on sizes and loop variables, in a normal form.
//
// An Index is a polynomial. Its variables, the atoms, are sizes, loop variables, quotients,
// remainders, and values that are known to be in a range. Equal indices have equal terms, so the
// compiler compares two addresses by `==`. A view splits a flat position by division, and a later
// step often joins the parts again. So `x // d * d + x % d` is always turned back into `x`.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "expr/expr.hpp"

namespace precast::compiler {

struct Atom;
struct Value;

// The ends may be beyond 64 bits.
struct Interval {
  long double low = 0;
  long double high = 0;
};

struct Term {
  int64_t coefficient = 1;
  std::vector<const Atom*> atoms{};  // sorted, with repeats for powers

  bool operator==(const Term&) const = default;
};

class Index {
 public:
  Index(int64_t constant = 0);  // NOLINT(*-explicit-*): a number is an index
  // A formula that is not a sum or a product, such as a dimension.
  static Index size(const expr::Expr& formula, Interval range, int64_t typical);
  // A variable that runs from 0 to `extent - 1`.
  static Index loop(size_t axis, const Index& extent);
  // An integer value, for use only where a guard has checked that it is from 0 to `extent - 1`.
  static Index bounded(const Value* value, uint64_t value_hash, const Index& extent);
  static Index of(Term term);

  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  [[nodiscard]] std::optional<int64_t> constant() const;
  // Whether it has the same value throughout a kernel.
  [[nodiscard]] bool is_size() const;
  [[nodiscard]] Interval range() const;
  // A bound on the magnitude of any sum of its terms.
  [[nodiscard]] long double magnitude() const;
  // Whether it, or the same index a tile further on, may not fit in 32 bits.
  [[nodiscard]] bool is_wide() const { return magnitude() >= 0x1p31L - 0x1p20L; }
  // The magnitude of a size in the call that the kernels are chosen for. Unless the size is the
  // constant 0, it is at least 1. It may affect only speed.
  [[nodiscard]] int64_t typical() const;
  // Returns false if that cannot be proved.
  [[nodiscard]] bool is_nonnegative() const;
  [[nodiscard]] uint64_t hash() const;
  // It must be a size.
  [[nodiscard]] expr::Expr formula() const;
  // Returns the terms that are sizes.
  [[nodiscard]] Index offset() const;
  // Returns the other terms, as products of varying atoms, each with the size that multiplies it.
  [[nodiscard]] std::vector<std::pair<Term, Index>> strides() const;

  // `replace` is given each loop variable and each bounded value.
  [[nodiscard]] Index substituted(const std::function<Index(const Atom&)>& replace) const;
  // Visits every atom, and those inside quotients and remainders.
  void for_each_atom(const std::function<void(const Atom&)>& visit) const;

  bool operator==(const Index&) const = default;
  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(const Index& a, const Index& b);
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }

 private:
  explicit Index(std::vector<Term> terms);

  std::vector<Term> terms_;
};

using Indices = std::vector<Index>;

// Atoms are shared and never freed, so equal atoms have one address.
struct Atom {
  enum class Kind { size, loop, quotient, remainder, bounded };

  Kind kind;
  uint64_t hash = 0;  // of its content alone, so that the order of terms is the same in every run
  Interval range{};
  expr::Expr formula{};          // of a size
  int64_t typical = 1;           // of a size
  size_t axis = 0;               // of a loop
  Index operand{};               // of a quotient or a remainder
  Index extent{};                // or the divisor
  const Value* value = nullptr;  // that is bounded

  [[nodiscard]] Index index() const { return Index::of({1, {this}}); }
};

uint64_t combine_hashes(uint64_t first, uint64_t second);

// Wherever these are used, `x` must not be negative and `divisor` must be a positive size.
Index quotient(const Index& x, const Index& divisor);
Index remainder(const Index& x, const Index& divisor);
// Returns `x / divisor`, if there is no remainder whatever the atoms are.
std::optional<Index> divide_exactly(Index x, const Index& divisor);
// The number of blocks that cover a size.
Index count_blocks(const Index& size, int64_t block);
Index product(const Indices& factors);
// Returns the coordinates of a position in a row-major array with these extents.
Indices split_position(Index position, const Indices& extents);
// Returns false if it cannot be proved that `0 <= x < extent`.
bool is_within(const Index& x, const Index& extent);

}  // namespace precast::compiler

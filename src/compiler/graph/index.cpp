#include "compiler/graph/index.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <unordered_map>

#include "base/error.hpp"

namespace precast::compiler {
namespace {

using expr::Expr;
using expr::Op;

bool is_before(const Atom* a, const Atom* b) { return a->hash < b->hash; }

// The order of a polynomial's terms. Higher degrees come first, as long division needs.
bool is_higher(const Term& a, const Term& b) {
  if (a.atoms.size() != b.atoms.size()) return a.atoms.size() > b.atoms.size();
  return std::ranges::lexicographical_compare(a.atoms, b.atoms, is_before);
}

[[noreturn]] void overflow() { throw failure("the size of a tensor does not fit in 64 bits"); }

Term multiply(const Term& a, const Term& b) {
  Term result;
  if (__builtin_mul_overflow(a.coefficient, b.coefficient, &result.coefficient)) overflow();
  std::ranges::merge(a.atoms, b.atoms, std::back_inserter(result.atoms), is_before);
  return result;
}

std::optional<Term> divide(const Term& a, const Term& b) {
  if (a.coefficient % b.coefficient != 0 || !std::ranges::includes(a.atoms, b.atoms, is_before))
    return std::nullopt;
  Term result{a.coefficient / b.coefficient};
  std::ranges::set_difference(a.atoms, b.atoms, std::back_inserter(result.atoms), is_before);
  return result;
}

bool is_size_term(const Term& term) {
  return std::ranges::all_of(term.atoms, [](const Atom* a) { return a->kind == Atom::Kind::size; });
}

Interval range_of(const Term& term) {
  const auto coefficient = static_cast<long double>(term.coefficient);
  Interval range{coefficient, coefficient};
  for (const Atom* atom : term.atoms) {
    const auto [low, high] =
        std::minmax({range.low * atom->range.low, range.low * atom->range.high,
                     range.high * atom->range.low, range.high * atom->range.high});
    range = {low, high};
  }
  return range;
}

Index intern(Atom atom, uint64_t own_hash) {
  static std::unordered_multimap<uint64_t, Atom> atoms;
  atom.hash = combine_hashes(combine_hashes(static_cast<uint64_t>(atom.kind), own_hash),
                             combine_hashes(atom.operand.hash(), atom.extent.hash()));
  for (auto [at, end] = atoms.equal_range(atom.hash); at != end; ++at) {
    const Atom& other = at->second;
    if (other.typical == atom.typical && other.kind == atom.kind && other.axis == atom.axis &&
        other.value == atom.value && other.formula == atom.formula &&
        other.operand == atom.operand && other.extent == atom.extent &&
        other.range.low == atom.range.low && other.range.high == atom.range.high)
      return other.index();
  }
  return atoms.emplace(atom.hash, std::move(atom))->second.index();
}

Interval below(const Index& extent) { return {0, std::max(extent.range().high - 1, 0.0L)}; }

std::optional<Index> extreme(const Index& x, bool is_highest);

// Returns a size that the atom never exceeds.
std::optional<Index> highest(const Atom& atom) {
  if (atom.kind == Atom::Kind::size) return atom.index();
  if (atom.kind != Atom::Kind::quotient) return atom.extent - 1;
  if (const std::optional<Index> top = extreme(atom.operand, true)) {
    if (const std::optional<Index> count = divide_exactly(*top + 1, atom.extent)) return *count - 1;
  }
  if (atom.range.high > 0x1p40L) return std::nullopt;
  return static_cast<int64_t>(atom.range.high);
}

// Returns a size that bounds the index from above or below.
std::optional<Index> extreme(const Index& x, bool is_highest) {
  Index bound = x.offset();
  for (const auto& [varying, stride] : x.strides()) {
    const Interval range = stride.range();
    if (range.low < 0 && range.high > 0) return std::nullopt;
    if ((range.high > 0) != is_highest) continue;  // the extreme is where the atoms are 0
    Index most = stride;
    for (const Atom* atom : varying.atoms) {
      const std::optional<Index> factor = highest(*atom);
      if (!factor || most.magnitude() * factor->magnitude() > 0x1p200L) return std::nullopt;
      most = most * *factor;
    }
    bound = bound + most;
  }
  return bound;
}

// Splits `x` into `whole * divisor + rest`, where `rest` is not negative.
std::pair<Index, Index> split_multiples(const Index& x, const Index& divisor) {
  Index whole;
  if (divisor.terms().size() == 1) {
    for (const Term& term : x.terms()) {
      if (const std::optional<Term> part = divide(term, divisor.terms()[0])) {
        whole = whole + Index::of(*part);
      } else if (const auto number = divisor.constant(); number && term.atoms.empty()) {
        whole = whole + term.coefficient / *number;
      }
    }
  } else {
    whole = divide_exactly(x.offset(), divisor).value_or(0);
    for (const auto& [varying, stride] : x.strides())
      whole = whole + Index::of(varying) * divide_exactly(stride, divisor).value_or(0);
  }
  const Index rest = x - whole * divisor;
  return rest.is_nonnegative() ? std::pair{whole, rest} : std::pair{Index(), x};
}

// Returns the quotient and the remainder.
std::pair<Index, Index> divide_with_rest(const Index& x, const Index& divisor) {
  if (divisor == 1 || divisor == 0) return {x, 0};
  const auto [whole, rest] = split_multiples(x, divisor);
  if (is_within(rest, divisor)) return {whole, rest};
  // `(64 * h + j) // 128` is `h // 2` if `j < 64`.
  for (const auto& [varying, stride] : rest.strides()) {
    const std::optional<Index> smaller = divide_exactly(divisor, stride);
    if (!smaller || stride == 1 || *smaller == 1 || !stride.is_nonnegative()) continue;
    const auto [high, low] = split_multiples(rest, stride);
    if (!is_within(low, stride)) continue;
    const auto [count, left] = divide_with_rest(high, *smaller);
    return {whole + count, left * stride + low};
  }
  const long double most = std::floor(rest.range().high / std::max(divisor.range().low, 1.0L));
  const Atom count{.kind = Atom::Kind::quotient,
                   .range = {0, std::max(most, 0.0L)},
                   .operand = rest,
                   .extent = divisor};
  Atom left = count;
  left.kind = Atom::Kind::remainder;
  left.range = below(divisor);
  return {whole + intern(count, 0), intern(left, 0)};
}

// Turns each `x // d * d + x % d` into `x`.
Index rejoined(const Index& x) {
  const auto strides = x.strides();
  for (const auto& [left_term, left_stride] : strides) {
    const Atom& left = *left_term.atoms[0];
    if (left_term.atoms.size() != 1 || left.kind != Atom::Kind::remainder) continue;
    for (const auto& [count_term, count_stride] : strides) {
      const Atom& count = *count_term.atoms[0];
      if (count_term.atoms.size() == 1 && count.kind == Atom::Kind::quotient &&
          count.operand == left.operand && count.extent == left.extent &&
          count_stride == left_stride * left.extent) {
        return rejoined(x + (left.operand - left.index()) * left_stride -
                        count.index() * count_stride);
      }
    }
  }
  return x;
}

}  // namespace

uint64_t combine_hashes(uint64_t first, uint64_t second) {
  const uint64_t mixed = (first ^ (first >> 29U)) * 0x9E3779B97F4A7C15U + second + 1;
  return (mixed ^ (mixed >> 32U)) * 0xD6E8FEB86659FD93U;
}

Index::Index(int64_t constant) {
  if (constant != 0) terms_.push_back({constant});
}

Index::Index(std::vector<Term> terms) {
  std::ranges::sort(terms, is_higher);
  for (Term& term : terms) {
    if (terms_.empty() || terms_.back().atoms != term.atoms) {
      terms_.push_back(std::move(term));
    } else if (int64_t& sum = terms_.back().coefficient;
               __builtin_add_overflow(sum, term.coefficient, &sum)) {
      overflow();
    }
  }
  std::erase_if(terms_, [](const Term& term) { return term.coefficient == 0; });
}

Index Index::of(Term term) { return Index(std::vector<Term>{std::move(term)}); }

Index Index::size(const Expr& formula, Interval range, int64_t typical) {
  if (range.low == range.high) return static_cast<int64_t>(range.low);
  return intern({.kind = Atom::Kind::size, .range = range, .formula = formula, .typical = typical},
                std::hash<std::string>()(formula.text()));
}

Index Index::loop(size_t axis, const Index& extent) {
  if (extent == 1) return 0;
  return intern({.kind = Atom::Kind::loop, .range = below(extent), .axis = axis, .extent = extent},
                axis);
}

Index Index::bounded(const Value* value, uint64_t value_hash, const Index& extent) {
  if (extent == 1) return 0;
  return intern(
      {.kind = Atom::Kind::bounded, .range = below(extent), .extent = extent, .value = value},
      value_hash);
}

Index operator+(const Index& a, const Index& b) {
  std::vector<Term> terms = a.terms_;
  terms.insert(terms.end(), b.terms_.begin(), b.terms_.end());
  return Index(std::move(terms));
}

Index operator*(const Index& a, const Index& b) {
  std::vector<Term> terms;
  for (const Term& left : a.terms_) {
    for (const Term& right : b.terms_) terms.push_back(multiply(left, right));
  }
  return Index(std::move(terms));
}

std::optional<int64_t> Index::constant() const {
  if (terms_.empty()) return 0;
  return terms_[0].atoms.empty() ? std::optional(terms_[0].coefficient) : std::nullopt;
}

bool Index::is_size() const { return std::ranges::all_of(terms_, is_size_term); }

Interval Index::range() const {
  Interval sum;
  for (const Term& term : terms_) {
    const Interval part = range_of(term);
    sum = {sum.low + part.low, sum.high + part.high};
  }
  return sum;
}

long double Index::magnitude() const {
  long double sum = 0;
  for (const Term& term : terms_) {
    const Interval part = range_of(term);
    sum += std::max(-part.low, part.high);
  }
  return sum;
}

int64_t Index::typical() const {
  long double sum = 0;
  for (const Term& term : terms_) {
    auto part = static_cast<long double>(term.coefficient);
    for (const Atom* atom : term.atoms) part *= static_cast<long double>(atom->typical);
    sum += part;
  }
  return static_cast<int64_t>(std::clamp(std::abs(sum), terms_.empty() ? 0.0L : 1.0L, 0x1p62L));
}

bool Index::is_nonnegative() const {
  const Interval own = range();
  if (own.low >= 0 || own.high < 0) return own.low >= 0;
  const std::optional<Index> least = extreme(*this, false);
  if (!least) return false;
  if (least->range().low >= 0) return true;
  // With each size written as its least value plus something, no coefficient may be negative.
  Index shifted;
  for (const Term& term : least->terms_) {
    if (std::abs(range_of(term).low) > 0x1p60L) return false;
    Index part = term.coefficient;
    for (const Atom* atom : term.atoms) {
      if (atom->range.low < 0) return false;
      part = part * (atom->index() + static_cast<int64_t>(atom->range.low));
    }
    shifted = shifted + part;
  }
  return std::ranges::all_of(shifted.terms_, [](const Term& term) { return term.coefficient > 0; });
}

uint64_t Index::hash() const {
  uint64_t hash = 0;
  for (const Term& term : terms_) {
    hash = combine_hashes(hash, static_cast<uint64_t>(term.coefficient));
    for (const Atom* atom : term.atoms) hash = combine_hashes(hash, atom->hash);
  }
  return hash;
}

Expr Index::formula() const {
  if (!is_size()) throw std::logic_error("an index that varies has no formula");
  std::optional<Expr> sum;
  for (const Term& term : terms_) {
    const bool is_subtracted = sum && term.coefficient < 0;
    Expr part = Expr::integer(is_subtracted ? -term.coefficient : term.coefficient);
    for (const Atom* atom : term.atoms)
      part = part.is(int64_t{1}) ? atom->formula : Expr::make(Op::multiply, {part, atom->formula});
    sum = sum ? Expr::make(is_subtracted ? Op::subtract : Op::add, {*sum, part}) : part;
  }
  return sum.value_or(Expr());
}

Index Index::offset() const {
  Index sizes;
  std::ranges::copy_if(terms_, std::back_inserter(sizes.terms_), is_size_term);
  return sizes;
}

std::vector<std::pair<Term, Index>> Index::strides() const {
  std::vector<std::pair<Term, Index>> all;
  for (const Term& term : terms_) {
    Term varying;
    Term stride{term.coefficient};
    for (const Atom* atom : term.atoms)
      (atom->kind == Atom::Kind::size ? stride : varying).atoms.push_back(atom);
    if (varying.atoms.empty()) continue;
    auto found = std::ranges::find(all, varying, &std::pair<Term, Index>::first);
    if (found == all.end()) found = all.insert(found, {std::move(varying), Index()});
    found->second = found->second + of(std::move(stride));
  }
  return all;
}

Index Index::substituted(const std::function<Index(const Atom&)>& replace) const {
  if (is_size()) return *this;
  std::vector<Term> terms;
  for (const Term& term : terms_) {
    Index part = term.coefficient;
    for (const Atom* atom : term.atoms) {
      if (atom->kind == Atom::Kind::quotient || atom->kind == Atom::Kind::remainder) {
        const auto [count, left] =
            divide_with_rest(atom->operand.substituted(replace), atom->extent);
        part = part * (atom->kind == Atom::Kind::quotient ? count : left);
      } else {
        part = part * (atom->kind == Atom::Kind::size ? atom->index() : replace(*atom));
      }
    }
    std::ranges::move(part.terms_, std::back_inserter(terms));
  }
  return rejoined(Index(std::move(terms)));
}

void Index::for_each_atom(const std::function<void(const Atom&)>& visit) const {
  for (const Term& term : terms_) {
    for (const Atom* atom : term.atoms) {
      visit(*atom);
      atom->operand.for_each_atom(visit);
    }
  }
}

Index quotient(const Index& x, const Index& divisor) { return divide_with_rest(x, divisor).first; }

Index remainder(const Index& x, const Index& divisor) {
  return divide_with_rest(x, divisor).second;
}

std::optional<Index> divide_exactly(Index x, const Index& divisor) {
  if (divisor == 0) return std::nullopt;
  Index result;
  while (x != 0) {
    const std::optional<Term> part = divide(x.terms()[0], divisor.terms()[0]);
    if (!part) return std::nullopt;
    result = result + Index::of(*part);
    x = x - Index::of(*part) * divisor;
  }
  return result;
}

Index count_blocks(const Index& size, int64_t block) {
  if (const std::optional<Index> exact = divide_exactly(size, block)) return *exact;
  const Interval range = size.range();
  const auto width = static_cast<long double>(block);
  return Index::size(Expr::make(Op::cdiv, {size.formula(), Expr::integer(block)}),
                     {std::ceil(std::max(range.low, 0.0L) / width), std::ceil(range.high / width)},
                     (size.typical() + block - 1) / block);
}

Index product(const Indices& factors) {
  Index result = 1;
  for (const Index& factor : factors) result = result * factor;
  return result;
}

Indices split_position(Index position, const Indices& extents) {
  Indices coordinates(extents.size());
  // The outermost axis needs no remainder, and neither do axes of extent 1 outside it.
  const auto outermost = static_cast<size_t>(
      std::ranges::find_if(extents, [](const Index& e) { return e != 1; }) - extents.begin());
  for (size_t axis = extents.size(); axis-- > outermost;) {
    if (axis == outermost) {
      coordinates[axis] = position;
    } else {
      std::tie(position, coordinates[axis]) = divide_with_rest(position, extents[axis]);
    }
  }
  return coordinates;
}

bool is_within(const Index& x, const Index& extent) {
  return x.is_nonnegative() && (extent - 1 - x).is_nonnegative();
}

}  // namespace precast::compiler

#include "expr/linear.hpp"

#include <cmath>
#include <map>

namespace precast::expr {
namespace {

using Wide = long double;

struct Linear {
  struct Term {
    Wide slope;
    Range range;
  };

  // The key is the text of a variable, or of a subexpression that is not linear.
  std::map<std::string_view, Term> terms{};
  Wide low = 0;
  Wide high = 0;

  Linear& add(const Linear& other, Wide factor) {
    for (const auto& [text, term] : other.terms) {
      terms.try_emplace(text, Term{0, term.range}).first->second.slope += factor * term.slope;
    }
    low += std::min(factor * other.low, factor * other.high);
    high += std::max(factor * other.low, factor * other.high);
    return *this;
  }

  [[nodiscard]] Range range() const {
    Linear flat{{}, low, high};
    Wide magnitude = std::abs(low) + std::abs(high);
    for (const auto& [text, term] : terms) {
      const Linear ends{{}, static_cast<Wide>(term.range.low), static_cast<Wide>(term.range.high)};
      flat.add(ends, term.slope);
      magnitude += std::abs(term.slope) * (std::abs(ends.low) + std::abs(ends.high));
    }
    const Wide rounding = 64 * std::numeric_limits<Wide>::epsilon() * magnitude;
    constexpr Wide limit = 0x1p62L;
    if (!(magnitude < limit)) return {};
    return {static_cast<int64_t>(std::ceil(flat.low - rounding)),
            static_cast<int64_t>(std::floor(flat.high + rounding))};
  }
};

Linear linear_form(const Expr& e, const std::function<Range(const Expr&)>& range_of) {
  const Range range = range_of(e);
  if (range.is_point()) return {{}, static_cast<Wide>(range.low), static_cast<Wide>(range.low)};
  const auto operand = [&](size_t index) { return linear_form(e[index], range_of); };
  switch (e.op()) {
    case Op::negate: return Linear().add(operand(0), -1);
    case Op::add: return operand(0).add(operand(1), 1);
    case Op::subtract: return operand(0).add(operand(1), -1);
    case Op::multiply:
      for (const size_t index : {0U, 1U}) {
        const Range factor = range_of(e[index]);
        if (factor.is_point())
          return Linear().add(operand(1 - index), static_cast<Wide>(factor.low));
      }
      break;
    case Op::floor_divide:
    case Op::cdiv:
      if (const Range divisor = range_of(e[1]); divisor.is_point() && divisor.low > 0) {
        const Wide share = 1 / static_cast<Wide>(divisor.low);
        return Linear().add(operand(0), share).add({{}, 0, 1 - share}, e.op() == Op::cdiv ? 1 : -1);
      }
      break;
    case Op::min:
    case Op::max: {
      const Linear left = operand(0);
      const Linear right = operand(1);
      const Range difference = Linear(left).add(right, -1).range();
      if (difference.low >= 0 || difference.high <= 0)
        return (difference.low >= 0) == (e.op() == Op::max) ? left : right;
      break;
    }
    default: break;
  }
  return {{{e.text(), {1, range}}}};
}

}  // namespace

Range range_of_difference(const Expr& left, const Expr& right,
                          const std::function<Range(const Expr&)>& range_of) {
  return linear_form(left, range_of).add(linear_form(right, range_of), -1).range();
}

}  // namespace precast::expr

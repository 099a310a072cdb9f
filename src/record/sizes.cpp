#include "record/sizes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <charconv>
#include <numeric>

#include "record/calls.hpp"

namespace precast::record {
namespace {

// With fewer different values than this, a relation is likely to hold by chance.
constexpr size_t convincing_count = 3;
constexpr int64_t smallest_tile = 8;
constexpr int64_t largest_tile = 1024;

// Whether the relation holds in every call that has the first number.
template <typename Relation>
bool always(const Series& series, const Series& base, const Relation& holds) {
  for (size_t i = 0; i < series.size(); ++i) {
    const std::optional<int64_t> value = series[i];
    const std::optional<int64_t> other = base[i];
    if (value && !(other && holds(*value, *other))) return false;
  }
  return true;
}

std::optional<int64_t> common_factor(const Series& series, const Series& base) {
  std::optional<int64_t> factor;
  const bool is_multiple = always(series, base, [&](int64_t value, int64_t unit) {
    if (unit <= 0) return value == 0 && unit == 0;
    factor = factor.value_or(value / unit);
    return value % unit == 0 && value / unit == *factor;
  });
  return is_multiple && factor > 0 ? factor : std::nullopt;
}

// The power of two by which `base` is divided, rounding up, unless that division is always exact.
std::optional<int64_t> common_tile(const Series& series, const Series& base) {
  if (values_in(series).size() < convincing_count || common_factor(base, series))
    return std::nullopt;
  for (int64_t tile = smallest_tile; tile <= largest_tile; tile *= 2) {
    const auto counts_tiles = [&](int64_t count, int64_t size) {
      return size >= 0 && count == (size / tile) + (size % tile != 0 ? 1 : 0);
    };
    if (always(series, base, counts_tiles)) return tile;
  }
  return std::nullopt;
}

bool can_be_in_a_size(const Dimension& dimension) {
  return dimension.kind != Dimension::Kind::stride && *values_in(dimension.series).begin() >= 0;
}

// Only a plain product is taken apart.
Strings factors_in(const std::string& formula) {
  Strings parts = split(formula, '*');
  const bool is_plain = std::all_of(parts.begin(), parts.end(), [](const std::string& part) {
    return is_identifier("_" + std::string(trim(part))) && !trim(part).empty();
  });
  return is_plain ? parts : Strings{"(" + formula + ")"};
}

int64_t power_of_two_from(int64_t value) {
  constexpr int64_t highest = int64_t{1} << 62;
  if (value >= highest) return value;
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

}  // namespace

std::set<int64_t> values_in(const Series& series) {
  std::set<int64_t> values;
  for (const std::optional<int64_t>& value : series) {
    if (value) values.insert(*value);
  }
  return values;
}

bool agrees_with(const Series& series, const Series& other) {
  return always(series, other, std::equal_to{});
}

Series multiplied(const Series& first, const Series& second) {
  Series products(first.size());
  for (size_t i = 0; i < first.size(); ++i) {
    int64_t product = 0;
    const std::optional<int64_t> a = first[i];
    const std::optional<int64_t> b = second[i];
    if (a && b && !__builtin_mul_overflow(*a, *b, &product)) products[i] = product;
  }
  return products;
}

std::string product_of(const Strings& factors) {
  int64_t number = 1;
  Strings others;
  for (const std::string& factor : factors) {
    for (const std::string& part : factors_in(factor)) {
      const std::string text(trim(part));
      int64_t value = 0;
      const char* end = text.data() + text.size();
      if (std::from_chars(text.data(), end, value).ptr == end) {
        number *= value;
      } else {
        others.push_back(text);
      }
    }
  }
  if (number != 1 || others.empty()) others.push_back(std::to_string(number));
  return join(others, " * ");
}

std::string Dimension::extent() const {
  constexpr int64_t least_far_limit = 65536;
  const std::set<int64_t> seen = values_in(series);
  if (reach == Reach::listed) {
    return seen.size() == 1 ? std::to_string(*seen.begin())
                            : fmt::format("[{}]", fmt::join(seen, ", "));
  }
  const int64_t least = *seen.begin();
  const int64_t limit = power_of_two_from(*seen.rbegin());
  if (reach != Reach::near) {
    return fmt::format("\"{}..{}\"", reach == Reach::far ? std::min<int64_t>(least, 1) : least,
                       std::max(limit, least_far_limit));
  }
  // These are the sizes that round up to the same powers of two as those that were seen.
  return fmt::format("\"{}..{}\"", std::min(least, (power_of_two_from(least) / 2) + 1), limit);
}

std::string SizeFormulas::fresh_name(std::string wanted) {
  while (!names_.insert(wanted).second) wanted += '_';
  return wanted;
}

void SizeFormulas::add_scalar(const std::string& name, const Series& series) {
  const bool has_sign = *values_in(series).begin() < 0;
  dimensions_.push_back({name, Dimension::Kind::scalar, series,
                         has_sign ? Dimension::Reach::listed : Dimension::Reach::far,
                         has_sign ? "it was negative" : ""});
}

// Two sizes of one tensor often grow together in a benchmark, and are rarely tied in truth.
std::optional<std::string> SizeFormulas::multiple_of(const Axis& axis) const {
  std::vector<const Dimension*> bases;
  for (const Dimension& base : dimensions_) {
    if (can_be_in_a_size(base) && !uses_.contains({axis.tensor, base.name})) bases.push_back(&base);
  }
  for (const Dimension* base : bases) {
    if (const auto factor = common_factor(axis.series, base->series))
      return product_of({base->name, std::to_string(*factor)});
  }
  for (size_t i = 0; i < bases.size(); ++i) {
    for (size_t j = i + 1; j < bases.size(); ++j) {
      if (const auto factor =
              common_factor(axis.series, multiplied(bases[i]->series, bases[j]->series)))
        return product_of({bases[i]->name, bases[j]->name, std::to_string(*factor)});
    }
  }
  for (const Dimension* base : bases) {
    if (const auto tile = common_tile(axis.series, base->series))
      return fmt::format("cdiv({}, {})", base->name, *tile);
  }
  return std::nullopt;
}

std::optional<std::string> SizeFormulas::equal_of(const Axis& axis, int64_t more) const {
  for (const Dimension& base : dimensions_) {
    const auto is_related = [&](int64_t value, int64_t other) { return value - more == other; };
    if (can_be_in_a_size(base) && always(axis.series, base.series, is_related))
      return more == 0 ? base.name : fmt::format("{} + {}", base.name, more);
  }
  return std::nullopt;
}

std::optional<std::string> SizeFormulas::relation_of(const Axis& axis) const {
  // A table of offsets has one more entry than there are items.
  for (const int64_t more : {0, 1}) {
    if (std::optional<std::string> formula = equal_of(axis, more)) return formula;
  }
  return multiple_of(axis);
}

std::string SizeFormulas::explain_one(const Axis& axis) {
  const std::set<int64_t> seen = values_in(axis.series);
  // An optional tensor may have been given with only one of the sizes that a dimension had.
  std::optional<std::string> formula = seen.size() == 1 ? equal_of(axis, 0) : relation_of(axis);
  if (!formula && seen.size() == 1) return std::to_string(*seen.begin());
  if (!formula) {
    formula = fresh_name(fmt::format("{}_dim{}", c_name_of(axis.tensor), axis.index));
    dimensions_.push_back({*formula, Dimension::Kind::size, axis.series});
  } else if (!is_identifier(*formula)) {
    guesses_.push_back(fmt::format("size {} of `{}` is taken to be `{}`, from {} values",
                                   axis.index, axis.tensor, *formula, seen.size()));
  }
  uses_.emplace(axis.tensor, *formula);
  return *formula;
}

Strings SizeFormulas::explain(const std::vector<Axis>& axes) {
  // A size becomes a dimension unless an earlier one explains it. So the order puts first those
  // that every call has, and that count no tiles of another, and then the small ones.
  std::vector<std::tuple<bool, bool, int64_t, size_t>> order;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Series& series = axes[i].series;
    const bool counts_tiles = std::any_of(axes.begin(), axes.end(), [&](const Axis& other) {
      return other.tensor != axes[i].tensor && common_tile(series, other.series);
    });
    order.emplace_back(contains(series, std::nullopt), counts_tiles, *values_in(series).rbegin(),
                       i);
  }
  std::sort(order.begin(), order.end());
  Strings formulas(axes.size());
  for (const auto& entry : order) {
    const size_t i = std::get<3>(entry);
    formulas[i] = explain_one(axes[i]);
  }
  return formulas;
}

std::string SizeFormulas::explain_stride(const Axis& axis, bool may_be_fixed) {
  const std::set<int64_t> seen = values_in(axis.series);
  if (seen.size() == 1 && (may_be_fixed || *seen.begin() <= 1))
    return std::to_string(*seen.begin());
  for (const Dimension& other : dimensions_) {
    if (other.kind == Dimension::Kind::stride && agrees_with(axis.series, other.series))
      return other.name;
  }
  const std::string name =
      fresh_name(fmt::format("{}_stride{}", c_name_of(axis.tensor), axis.index));
  dimensions_.push_back({name, Dimension::Kind::stride, axis.series});
  return name;
}

}  // namespace precast::record

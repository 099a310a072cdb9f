#include "program/checks.hpp"

#include <fmt/format.h>

#include "base/match.hpp"

namespace precast {
namespace {

using expr::Op;

// `cdiv(-5, 1024)` is 0 and `-2 * -3` is 6, so a grid can be valid although a size is negative.
// This therefore collects each factor, dividend and divisor, to be checked alone. The terms of a
// sum may be negative offsets, so they are not collected, except in `(n + 1023) // 1024`.
void collect_sizes(const Expr& e, bool is_numerator, Exprs& sizes) {
  if (e.is_literal()) return;
  switch (e.op()) {
    case Op::floor_divide:
    case Op::truncating_divide:
    case Op::shift_right:
      collect_sizes(e[0], true, sizes);
      collect_sizes(e[1], false, sizes);
      return;
    case Op::cdiv:
    case Op::multiply:
    case Op::min:
    case Op::next_pow2:
      for (const Expr& operand : e.operands()) collect_sizes(operand, false, sizes);
      return;
    case Op::add:
    case Op::subtract:
      if (is_numerator && e[1].is_literal()) return collect_sizes(e[0], true, sizes);
      break;
    default: break;
  }
  if (!contains(sizes, e) && !contains(device_facts(), e)) sizes.push_back(e);
}

Check check_not_negative(const Expr& size) { return {"the size " + size.text(), size}; }

// A step's extents are the sizes of its grid, or the amount that it fills or copies.
std::vector<Check> extent_checks(const Step& step) {
  return match(
      step,
      [](const Launch& launch) {
        std::vector<Check> checks;
        for (size_t axis = 0; axis < launch.grid.size(); ++axis)
          checks.push_back({grid_subject(launch, axis), launch.grid.at(axis)});
        return checks;
      },
      [](const Fill& fill) { return std::vector{check_not_negative(fill.count)}; },
      [](const Copy& copy) { return std::vector{check_not_negative(copy.bytes)}; },
      [](const Call&) { return std::vector<Check>{}; });
}

void add_range_check(const ValueArgument& scalar, std::vector<Check>& checks) {
  if (scalar.type.expression_type() != expr::Type::integer || is_passed_whole(scalar)) return;
  const Check check{subject_of(scalar.name, scalar.value), scalar.value,
                    scalar.type.element->lowest(), scalar.type.element->highest()};
  const bool always_passes = scalar.value.is_literal() &&
                             scalar.value.as_integer() >= check.lowest &&
                             scalar.value.as_integer() <= check.highest;
  if (!always_passes) checks.push_back(check);
}

void add_tensor_map_checks(const TensorMapArgument& map, std::vector<Check>& checks) {
  constexpr int64_t largest_stride = (int64_t{1} << 40) - 1;
  for (size_t axis = 0; axis + 1 < map.shape.size(); ++axis) {
    const Expr& stride = map.stride_bytes[axis];
    checks.push_back({subject_of(fmt::format("{}'s stride {} in bytes", map.name, axis), stride),
                      stride, 0, largest_stride});
  }
}

}  // namespace

std::string subject_of(const std::string& name, const Expr& value) {
  return name == value.text() ? name : fmt::format("{} ({})", name, value.text());
}

std::string grid_subject(const Launch& launch, size_t axis) {
  return subject_of(fmt::format("grid {}", "xyz"[axis]), launch.grid.at(axis));
}

std::vector<Check> dimension_checks(const Program& program) {
  std::vector<Check> checks;
  for (const Parameter& parameter : program.parameters) {
    if (parameter.is_dimension)
      checks.push_back({"the size " + parameter.name, Expr::of(parameter.variable())});
  }
  return checks;
}

std::vector<Check> size_checks(const Step& step) {
  const std::vector<Check> extents = extent_checks(step);
  Exprs sizes;
  for (const Check& extent : extents) collect_sizes(extent.value, false, sizes);
  std::vector<Check> checks;
  for (const Expr& size : sizes) checks.push_back(check_not_negative(size));
  for (const Check& extent : extents) {
    const Expr& value = extent.value;
    if (contains(sizes, value) || (value.is_literal() && value.as_integer() >= 0)) continue;
    checks.push_back(extent);
  }
  return checks;
}

Check size_check(const Temporary& temporary) {
  return {subject_of("the size of " + temporary.name, temporary.bytes), temporary.bytes};
}

bool is_passed_whole(const ValueArgument& argument) {
  if (argument.value.op() != Op::variable || argument.type.is_pointer) return false;
  const expr::Variable& variable = argument.value.variable();
  const DataType& type = *argument.type.element;
  if (variable.is_u64) return type.name == "u64";
  return variable.type == expr::Type::integer && type.is_integer() &&
         variable.lowest >= type.lowest() && variable.highest <= type.highest();
}

std::vector<Check> argument_checks(const Call& call) {
  std::vector<Check> checks;
  for (const ValueArgument& argument : call.arguments) add_range_check(argument, checks);
  return checks;
}

std::vector<Check> argument_checks(const Launch& launch) {
  std::vector<Check> checks = launch.checks;
  for (const Argument& argument : launch.arguments) {
    match(
        argument, [&](const ValueArgument& value) { add_range_check(value, checks); },
        [&](const TensorMapArgument& map) { add_tensor_map_checks(map, checks); },
        [&](const StructArgument& whole) {
          for (const StructArgument::Field& field : whole.fields)
            add_range_check(field.value, checks);
        });
  }
  return checks;
}

}  // namespace precast

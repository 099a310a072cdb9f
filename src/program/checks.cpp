#include "program/checks.hpp"

#include <fmt/format.h>

namespace precast {
namespace {

using expr::Op;

// `cdiv(-5, 1024)` is 0 and `-2 * -3` is 6, so a grid's value does not show a negative size. The
// sizes are what the grid is a product or quotient of. The terms of a sum may be offsets, except in
// the idiom `(n + 1023) // 1024`.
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
  Exprs extents;
  if (const auto* fill = std::get_if<Fill>(&step)) extents = {fill->count};
  if (const auto* copy = std::get_if<Copy>(&step)) extents = {copy->bytes};
  const auto* launch = std::get_if<Launch>(&step);
  if (launch != nullptr) extents.assign(launch->grid.begin(), launch->grid.end());

  Exprs sizes;
  for (const Expr& extent : extents) collect_sizes(extent, false, sizes);
  std::vector<Check> checks;
  for (const Expr& size : sizes) checks.push_back({"the size " + size.text(), size});
  for (size_t i = 0; i < extents.size(); ++i) {
    const Expr& extent = extents[i];
    if (contains(sizes, extent) || (extent.is_literal() && extent.as_integer() >= 0)) continue;
    checks.push_back(
        {launch != nullptr ? grid_subject(*launch, i) : "the size " + extent.text(), extent});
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

std::vector<Check> argument_checks(const Launch& launch) {
  std::vector<Check> checks = launch.checks;
  for (const Argument& argument : launch.arguments) {
    if (const auto* map = std::get_if<TensorMapArgument>(&argument)) {
      add_tensor_map_checks(*map, checks);
      continue;
    }
    const auto& scalar = std::get<ValueArgument>(argument);
    if (scalar.type.expression_type() != expr::Type::integer || is_passed_whole(scalar)) continue;
    const Check check{subject_of(scalar.name, scalar.value), scalar.value,
                      scalar.type.element->lowest(), scalar.type.element->highest()};
    const bool is_settled = scalar.value.is_literal() &&
                            scalar.value.as_integer() >= check.lowest &&
                            scalar.value.as_integer() <= check.highest;
    if (!is_settled) checks.push_back(check);
  }
  return checks;
}

}  // namespace precast

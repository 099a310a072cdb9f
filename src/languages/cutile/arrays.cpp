#include "languages/cutile/arrays.hpp"

namespace precast::languages::cutile {
namespace {

const Strings& array_fields() {
  static const Strings fields{"base", "shape", "strides", "alias_group", "may_overlap_itself"};
  return fields;
}

void check_integers(const CallArgument& tuple) {
  const auto is_integer = [](const CallArgument& item) {
    return item.kind == CallArgument::Kind::value && item.value.type() == expr::Type::integer;
  };
  if (!std::all_of(tuple.items.begin(), tuple.items.end(), is_integer))
    throw wrong_input(tuple.location, "the shape and the strides of an array must be integers");
}

Arguments dense_strides(const CallArgument& shape, const Program& program) {
  Arguments strides(shape.items.size());
  Expr stride = Expr::integer(1);
  for (size_t axis = strides.size(); axis-- > 0;) {
    strides[axis] = argument_for(stride, program, shape.location);
    stride = Expr::make(expr::Op::multiply, {shape.items[axis].value, stride});
  }
  return strides;
}

}  // namespace

std::optional<Array> array_in(const CallArgument& argument) {
  if (argument.fields != array_fields()) return std::nullopt;
  const Arguments& items = argument.items;
  return Array{items[0], items[1].items, items[2].items, std::get<std::string>(items[3].constant),
               std::get<bool>(items[4].constant)};
}

bool is_bound_array(const CallArgument& argument) {
  return argument.fields == Strings{"base", "shape", "strides"} &&
         (argument.items[2].items.empty() ||
          argument.items[2].items.size() == argument.items[1].items.size());
}

CallArgument complete_array(CallArgument bound, const Program& program) {
  const CallArgument& base = bound.items[0];
  if (base.kind == CallArgument::Kind::constant && is_none(base.constant)) return base;
  if (!base.type.is_pointer)
    throw wrong_input(bound.location, "`array` takes a pointer of the signature");
  const CallArgument& shape = bound.items[1];
  CallArgument& strides = bound.items[2];
  check_integers(shape);
  check_integers(strides);
  const bool is_dense = strides.items.empty();
  if (is_dense) strides.items = dense_strides(shape, program);
  // A caller may pass one buffer for several arrays, so they are all in one alias group.
  bound.items.push_back({.constant = std::string("arguments")});
  bound.items.push_back({.constant = !is_dense});
  bound.fields = array_fields();
  return bound;
}

}  // namespace precast::languages::cutile

#include "languages/triton/parameter_rules.hpp"

#include <fmt/format.h>

namespace precast::frontend::triton {
namespace {

void make_constant(CallArgument& actual, const KernelParameter& parameter) {
  if (actual.kind == CallArgument::Kind::constant) return;
  if (actual.kind == CallArgument::Kind::tuple && actual.fields.empty()) {
    Json items = Json::array();
    for (CallArgument& item : actual.items) {
      make_constant(item, parameter);
      items.push_back(item.constant);
    }
    actual = {.location = actual.location, .constant = {{"tuple", items}}};
  } else if (actual.kind == CallArgument::Kind::value && actual.value.is_literal()) {
    actual = {.location = actual.location, .constant = constant_json(actual.value.value())};
  } else {
    throw wrong_input(
        actual.location,
        fmt::format("`{}` is a tl.constexpr, so its value must be known at build time",
                    parameter.name),
        fmt::format("move it to `constants`, or list its values: specialize = [{{ {} = [...] }}]",
                    parameter.name));
  }
}

// The C parameter keeps its own type, and is converted at each call.
void apply_annotation(CallArgument& actual, const KernelParameter& parameter) {
  const bool wants_pointer = parameter.annotation.starts_with('*');
  const DataType* wanted = find_data_type(parameter.annotation.substr(wants_pointer ? 1 : 0));
  if (wanted == nullptr || actual.kind != CallArgument::Kind::value) return;
  const ValueType annotated{wanted, wants_pointer, actual.type.is_const};
  const bool fits = wants_pointer ? actual.type.is_pointer && actual.type.element == wanted
                                  : actual.value.type() <=
                                        std::max(annotated.expression_type(), expr::Type::integer);
  if (!fits) {
    throw wrong_input(actual.location,
                      fmt::format("`{}` is {} here, but the kernel annotates it as {}",
                                  parameter.name, actual.type.name(), parameter.annotation),
                      "make the two agree");
  }
  actual.type = annotated;
  if (!wants_pointer && !wanted->is_integer()) actual.hint = Hint::none;
}

void limit_hints(CallArgument& actual, const KernelParameter& parameter, Diagnostics& warnings) {
  for (CallArgument& item : actual.items) limit_hints(item, parameter, warnings);
  // Folding an annotated integer to 1 would lose the width that the annotation asks for.
  const bool is_allowed = parameter.may_specialize &&
                          (actual.hint == Hint::one ? parameter.annotation.empty()
                                                    : parameter.may_specialize_on_alignment);
  if (actual.hint == Hint::none || is_allowed) return;
  actual.hint = Hint::none;
  if (actual.type.is_pointer || actual.value.op() != expr::Op::variable) return;
  warnings.warn({fmt::format("the hint on `{}` is ignored, because the kernel does not let Triton "
                             "specialise that parameter",
                             parameter.name),
                 actual.location, "remove the hint"});
}

}  // namespace

void apply_parameter_rules(CallArgument& actual, const KernelParameter& parameter,
                           Diagnostics& warnings) {
  if (parameter.is_constexpr) return make_constant(actual, parameter);
  if (!parameter.annotation.empty()) apply_annotation(actual, parameter);
  limit_hints(actual, parameter, warnings);
}

}  // namespace precast::frontend::triton

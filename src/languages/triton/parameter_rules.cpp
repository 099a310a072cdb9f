#include "languages/triton/parameter_rules.hpp"

#include <fmt/format.h>

namespace precast::languages::triton {
namespace {

void make_constant(CallArgument& argument, const KernelParameter& parameter) {
  if (argument.kind == CallArgument::Kind::constant) return;
  if (argument.kind == CallArgument::Kind::tuple && argument.fields.empty()) {
    std::vector<messages::Constant> items;
    for (CallArgument& item : argument.items) {
      make_constant(item, parameter);
      items.push_back(item.constant);
    }
    argument = {.location = argument.location, .constant = messages::Tuple{items}};
  } else if (argument.kind == CallArgument::Kind::value && argument.value.is_literal()) {
    argument = {.location = argument.location, .constant = encode_constant(argument.value.value())};
  } else {
    throw wrong_input(
        argument.location,
        fmt::format("`{}` is a tl.constexpr, so its value must be known at build time",
                    parameter.name),
        fmt::format(
            "move it to `constants`, or list its values: specialize = [{{ {0} = [...] }}]. If "
            "the kernel only computes with it, add at_run_time = [\"{0}\"]",
            parameter.name));
  }
}

// A constant integer has no width, so the kernel's arithmetic on it is exact. 64 bits keep it so.
void pass_at_run_time(CallArgument& argument, const KernelParameter& parameter) {
  if (argument.kind == CallArgument::Kind::constant) return;
  if (argument.kind != CallArgument::Kind::value || argument.type.is_pointer) {
    throw wrong_input(
        argument.location,
        fmt::format("`{}` is in `at_run_time`, so it must be a number", parameter.name),
        "remove it from `at_run_time`");
  }
  if (argument.value.is_literal()) return make_constant(argument, parameter);
  if (argument.type.element->is_integer()) argument.type = {data_type("i64")};
}

// The C parameter keeps its own type, and is converted at each call.
void apply_annotation(CallArgument& argument, const KernelParameter& parameter) {
  const bool wants_pointer = parameter.annotation.starts_with('*');
  const DataType* wanted = find_data_type(parameter.annotation.substr(wants_pointer ? 1 : 0));
  if (wanted == nullptr || argument.kind != CallArgument::Kind::value) return;
  const ValueType annotated{wanted, wants_pointer, argument.type.is_const};
  const bool fits = wants_pointer ? argument.type.is_pointer && argument.type.element == wanted
                                  : argument.value.type() <=
                                        std::max(annotated.expression_type(), expr::Type::integer);
  if (!fits) {
    throw wrong_input(argument.location,
                      fmt::format("`{}` is {} here, but the kernel annotates it as {}",
                                  parameter.name, argument.type.name(), parameter.annotation),
                      "make the two agree");
  }
  argument.type = annotated;
  if (!wants_pointer && !wanted->is_integer()) argument.hint = Hint::none;
}

void limit_hints(CallArgument& argument, const KernelParameter& parameter, Diagnostics& warnings) {
  for (CallArgument& item : argument.items) limit_hints(item, parameter, warnings);
  // Folding an annotated integer to 1 would lose the width that the annotation asks for.
  const bool is_allowed = parameter.may_specialize &&
                          (argument.hint == Hint::one ? parameter.annotation.empty()
                                                      : parameter.may_specialize_on_alignment);
  if (argument.hint == Hint::none || is_allowed) return;
  argument.hint = Hint::none;
  if (argument.type.is_pointer || argument.value.op() != expr::Op::variable) return;
  warnings.warn({fmt::format("the hint on `{}` is ignored, because the kernel does not let Triton "
                             "specialise that parameter",
                             parameter.name),
                 argument.location, "remove the hint"});
}

}  // namespace

void apply_parameter_rules(CallArgument& argument, const KernelParameter& parameter,
                           Diagnostics& warnings) {
  if (parameter.is_constexpr) return make_constant(argument, parameter);
  if (parameter.is_run_time_constant) pass_at_run_time(argument, parameter);
  if (!parameter.annotation.empty()) apply_annotation(argument, parameter);
  limit_hints(argument, parameter, warnings);
}

}  // namespace precast::languages::triton

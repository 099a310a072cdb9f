#include "languages/call.hpp"

#include <fmt/format.h>

namespace precast::languages {
namespace {

using expr::Op;
using manifest::Binding;

// Returns a type as wide as the widest operand. At run time, a result that does not fit is an
// invalid argument, and is never truncated.
const DataType* integer_type_for(const Expr& e, const Program& program) {
  bool is_wide = e.is_literal() && (e.as_integer() < INT32_MIN || e.as_integer() > INT32_MAX);
  for (const expr::Variable& variable : expr::variables_in(e)) {
    const Parameter* parameter = program.find_parameter(variable.name);
    is_wide |= parameter != nullptr && variable.type == expr::Type::integer &&
               variable.highest > INT32_MAX;
  }
  return data_type(is_wide ? "i64" : "i32");
}

class Binder {
 public:
  Binder(const manifest::EntryPoint& entry, const Case& where) : entry_(entry) {
    call_.scope = where.scope;
  }

  Call bind(const manifest::VariantSpec& spec) {
    const manifest::KernelSpec& kernel = *entry_.kernel;
    for (const auto& [name, type] : kernel.signature) {
      call_.arguments[name.value] =
          argument_for(call_.scope.at(name.value), entry_.program, name.location);
    }
    for (const manifest::Axis& axis : kernel.axes) {
      for (const Text& name : axis.names) {
        define(name, encode_constant(call_.scope.at(name.value).value()));
      }
    }
    for (const auto& [name, constant] : spec.constants)
      define(name, encode_constant(constant, entry_.types));
    for (const auto& [name, syntax] : spec.derived) {
      define(name, encode_constant(expr::resolve_constant(syntax, call_.scope)));
    }
    for (const auto& [name, binding] : spec.bindings) {
      call_.arguments[name.value] = bound(binding, name.location);
    }
    for (const auto& [name, type] : kernel.types) {
      const messages::DType dtype{std::string(entry_.types.at(name.value)->name)};
      call_.arguments.try_emplace(name.value,
                                  CallArgument{.location = name.location, .constant = dtype});
    }
    for (const auto& [name, constant] : spec.literal_options) {
      call_.options[name.value] = encode_constant(constant, entry_.types);
    }
    for (const auto& [name, syntax] : spec.options) {
      call_.options[name.value] = encode_constant(expr::resolve_constant(syntax, call_.scope));
    }
    return std::move(call_);
  }

 private:
  [[nodiscard]] bool is_in_signature(const std::string& name) const {
    const std::vector<manifest::ParameterSpec>& signature = entry_.kernel->signature;
    return std::any_of(
        signature.begin(), signature.end(),
        [&](const manifest::ParameterSpec& each) { return each.name.value == name; });
  }

  void define(const Text& name, const messages::Constant& constant) {
    if (is_in_signature(name.value)) {
      call_.factory_constants[name.value] = constant;
      return;
    }
    call_.arguments[name.value] = {.location = name.location, .constant = constant};
    if (const auto value = value_of_constant(constant))
      call_.scope[name.value] = Expr::literal(*value);
  }

  [[nodiscard]] CallArgument bound(const Binding& binding, const Location& location) const {
    if (binding.kind == Binding::Kind::constant) {
      return {.location = location, .constant = encode_constant(binding.constant, entry_.types)};
    }
    if (binding.kind == Binding::Kind::tuple) {
      CallArgument tuple{
          .kind = CallArgument::Kind::tuple, .location = location, .fields = binding.fields};
      for (const Binding& item : binding.items) tuple.items.push_back(bound(item, location));
      return tuple;
    }
    CallArgument argument =
        argument_for(expr::resolve(binding.value, call_.scope), entry_.program, location);
    if (argument.kind == CallArgument::Kind::constant && is_none(argument.constant))
      return argument;
    if (binding.kind == Binding::Kind::descriptor) return described(std::move(argument), binding);
    if (binding.type) retype(argument, *binding.type);
    return argument;
  }

  void retype(CallArgument& argument, const manifest::TypeSpec& spec) const {
    ValueType type = manifest::resolve_type(spec, entry_.types);
    const bool fits =
        argument.kind == CallArgument::Kind::value && type.is_pointer == argument.type.is_pointer &&
        (argument.value.type() != expr::Type::real || type.expression_type() == expr::Type::real);
    if (!fits) {
      throw wrong_input(spec.element.location,
                        fmt::format("this value cannot be passed as {}", type.name()),
                        "`int(x)` rounds a float toward zero");
    }
    type.is_const |= argument.type.is_const;
    argument.type = type;
    if (spec.hint != Hint::none || type.expression_type() != expr::Type::integer) {
      argument.hint = spec.hint;
      argument.is_hint_certain = false;
    }
  }

  [[nodiscard]] CallArgument described(CallArgument base, const Binding& binding) const {
    if (!base.type.is_pointer) {
      throw wrong_input(binding.value.location, "`descriptor` takes a pointer of the signature");
    }
    const manifest::DescriptorSpec& spec = binding.descriptor;
    base.kind = CallArgument::Kind::descriptor;
    base.descriptor = &spec;
    base.pads_with_nan = spec.pads_with_nan;
    base.swizzle_bytes = spec.swizzle_bytes.value_or(-1);
    for (const expr::Syntax& size : spec.shape)
      base.shape.push_back(expr::resolve_integer(size, call_.scope));
    for (const expr::Syntax& stride : spec.strides) {
      base.strides.push_back(expr::resolve_integer(stride, call_.scope));
    }
    if (spec.strides.empty()) {
      base.strides.assign(base.shape.size(), Expr::integer(1));
      for (size_t axis = base.shape.size() - 1; axis > 0; --axis) {
        base.strides[axis - 1] = Expr::make(Op::multiply, {base.shape[axis], base.strides[axis]});
      }
    } else if (base.strides.back().is_literal() && !base.strides.back().is(int64_t{1})) {
      throw wrong_input(spec.strides.back().location, "a descriptor's last stride must be 1");
    }
    base.block = block_shape_of(spec, call_.scope, false);
    return base;
  }

  const manifest::EntryPoint& entry_;
  Call call_;
};

}  // namespace

bool is_multiple_of_16(const Expr& e, const Program* hinted) {
  const auto is_multiple = [&](const Expr& operand) { return is_multiple_of_16(operand, hinted); };
  switch (e.op()) {
    case Op::literal: return e.as_integer() % 16 == 0;
    case Op::variable: {
      const Parameter* parameter = hinted != nullptr ? hinted->find_parameter(e.text()) : nullptr;
      return parameter != nullptr && parameter->hint == Hint::multiple_of_16;
    }
    case Op::multiply: return is_multiple(e[0]) || is_multiple(e[1]);
    case Op::add:
    case Op::subtract:
    case Op::min:
    case Op::max: return is_multiple(e[0]) && is_multiple(e[1]);
    default: return false;
  }
}

Call bind_call(const manifest::EntryPoint& entry, const manifest::VariantSpec& spec,
               const Case& where) {
  return Binder(entry, where).bind(spec);
}

messages::Constants constants_of(const Call& call) {
  messages::Constants constants = call.factory_constants;
  for (const auto& [name, argument] : call.arguments) {
    if (argument.kind == CallArgument::Kind::constant) constants[name] = argument.constant;
  }
  return constants;
}

Exprs declared_conditions(const manifest::KernelSpec& kernel, const manifest::VariantSpec& spec,
                          const expr::Scope& scope, bool is_final) {
  Exprs conditions;
  for (const auto* syntax : {&kernel.requirement, &spec.when}) {
    if (!*syntax || (!is_final && !expr::can_resolve(**syntax, scope))) continue;
    for (const Expr& term : expr::conjuncts(expr::resolve_condition(**syntax, scope)))
      conditions.push_back(term);
  }
  return conditions;
}

std::array<Expr, 3> resolve_grid(const std::vector<expr::Syntax>& sizes, const expr::Scope& scope) {
  std::array<Expr, 3> grid{Expr::integer(1), Expr::integer(1), Expr::integer(1)};
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    grid.at(axis) = expr::resolve_integer(sizes[axis], scope);
  return grid;
}

Expr converted(const Expr& value, const ValueType& type) {
  switch (type.expression_type()) {
    case expr::Type::boolean: return expr::truth(value);
    case expr::Type::integer: return Expr::make(Op::to_int, {value});
    case expr::Type::real: return Expr::make(Op::to_float, {value});
    default: return value;
  }
}

CallArgument argument_for(const Expr& value, const Program& program, const Location& location) {
  CallArgument argument{.kind = CallArgument::Kind::value, .location = location, .value = value};
  const bool is_pointer = value.type() == expr::Type::pointer;
  if (const Parameter* parameter =
          program.find_parameter(is_pointer ? expr::base_of(value).name : value.text())) {
    argument.type = parameter->type;
    argument.hint = parameter->hint;
    return argument;
  }
  switch (value.type()) {
    case expr::Type::boolean: argument.type = {data_type("i1")}; return argument;
    case expr::Type::real: argument.type = {data_type("fp32")}; return argument;
    case expr::Type::integer: break;
    default: return {.location = location, .constant = encode_constant(value.value())};
  }
  argument.type = {integer_type_for(value, program)};
  if (is_multiple_of_16(value, &program)) argument.hint = Hint::multiple_of_16;
  if (value.is(int64_t{1})) argument.hint = Hint::one;
  argument.is_hint_certain = value.is_literal() || is_multiple_of_16(value, nullptr);
  return argument;
}

std::vector<int64_t> block_shape_of(const manifest::DescriptorSpec& spec, const expr::Scope& scope,
                                    bool is_final) {
  std::vector<int64_t> block;
  for (const expr::Syntax& size : spec.block) {
    if (!is_final && !expr::can_resolve(size, scope)) return {};
    expr::resolve_constant(size, scope);
    block.push_back(expr::resolve_integer(size, scope).as_integer());
  }
  return block;
}

}  // namespace precast::languages

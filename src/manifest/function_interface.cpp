#include "manifest/function_interface.hpp"

#include <fmt/format.h>

#include "expr/print.hpp"
#include "expr/reasoning.hpp"

namespace precast::manifest {
namespace {

using expr::Op;

void collect_variables(const expr::Syntax& syntax, std::vector<Text>& names) {
  if (syntax.op == Op::variable) names.push_back({syntax.name, syntax.location});
  for (const expr::Syntax& operand : syntax.operands) collect_variables(operand, names);
}

std::string extent_text(const Extent& extent) {
  if (extent.low == extent.high) return fmt::format("always {}", extent.low);
  if (extent.values.empty()) return fmt::format("from {} to {}", extent.low, extent.high);
  return fmt::format("one of {}", fmt::join(extent.values, ", "));
}

std::string list_text(const std::vector<expr::Syntax>& sizes, const expr::Scope& scope) {
  return join(map_to_strings(resolve_sizes(sizes, scope), [](const Expr& e) { return e.text(); }),
              ", ");
}

// Returns the number of bytes that the tensor spans, including any gaps between its elements.
Expr extent_of(const ArgumentSpec& tensor, const Parameter& parameter, const expr::Scope& scope) {
  const Exprs sizes = resolve_sizes(tensor.sizes, scope);
  const Exprs strides = resolve_sizes(tensor.strides, scope);
  const Expr one = Expr::integer(1);
  Expr elements = one;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (strides.empty()) {
      elements = Expr::make(Op::multiply, {elements, sizes[axis]});
    } else {
      const Expr last = Expr::make(Op::subtract, {sizes[axis], one});
      elements = Expr::make(Op::add, {elements, Expr::make(Op::multiply, {last, strides[axis]})});
    }
  }
  return Expr::make(Op::multiply, {elements, Expr::integer(parameter.type.element->bytes)});
}

void add_extent_conditions(const Expr& variable, const Extent& extent, Exprs& conditions) {
  const auto compared = [&](Op op, int64_t value) {
    return Expr::make(op, {variable, Expr::integer(value)});
  };
  if (extent.low == extent.high) return conditions.push_back(compared(Op::equal, extent.low));
  // A set gets these bounds too, because range analysis reads them.
  conditions.push_back(compared(Op::greater_equal, extent.low));
  conditions.push_back(compared(Op::less_equal, extent.high));
  const uint64_t width = static_cast<uint64_t>(extent.high) - static_cast<uint64_t>(extent.low);
  if (extent.values.empty() || extent.values.size() == width + 1) return;
  Expr is_listed = Expr::boolean(false);
  for (const int64_t value : extent.values) {
    is_listed = Expr::make(Op::logical_or, {is_listed, compared(Op::equal, value)});
  }
  conditions.push_back(is_listed);
}

Exprs extent_conditions(const EntryPoint& entry) {
  const FunctionSpec& function = *entry.function;
  Exprs conditions;
  for (const Parameter& parameter : entry.program.parameters) {
    const auto* extent = find_named(function.extents, parameter.name);
    if (extent == nullptr && !parameter.is_dimension) continue;
    add_extent_conditions(Expr::of(parameter.variable()),
                          extent != nullptr ? extent->value : Extent{0, largest_default_dimension},
                          conditions);
  }
  if (const auto* extent = find_named(function.extents, device_sm_count().text())) {
    add_extent_conditions(device_sm_count(), extent->value, conditions);
  }
  return conditions;
}

class FunctionDeclarer {
 public:
  explicit FunctionDeclarer(EntryPoint& entry) : entry_(entry), function_(*entry.function) {}

  void declare() {
    Program& program = entry_.program;
    program.is_function = true;
    for (const ArgumentSpec* argument : function_.c_arguments()) add_argument(*argument);
    for (const ArgumentSpec* argument : function_.c_arguments()) add_dimensions(*argument);
    for (const ArgumentSpec* argument : function_.c_arguments()) add_readings(*argument);
    for (size_t i = 0; i < function_.constants.size(); ++i) {
      const Text& name = function_.constants[i].name;
      if (program.find_parameter(c_name_of(name.value)) != nullptr ||
          find_named(function_.constants, name.value) != &function_.constants[i]) {
        throw wrong_input(name.location, fmt::format("`{}` is given twice", name.value),
                          "keep it in only one of `signature`, `constants` and `none`");
      }
    }
    for (const auto& [name, extent] : function_.extents) check_extent(name, extent);

    const expr::Scope scope = function_scope(entry_, general_scope(entry_));
    program.domain = function_domain(entry_, scope);
    for (const Example& example : function_.examples) check_example(example);
    describe(scope);
  }

 private:
  void add(const Text& name, Parameter parameter) {
    if (entry_.program.find_parameter(name.value) != nullptr) {
      throw wrong_input(
          name.location, fmt::format("`{}` is declared twice", name.value),
          "an output needs a name of its own; in `returns`, a `mut` input's name stands alone");
    }
    for (const Expr& fact : device_facts()) {
      if (fact.text() != name.value) continue;
      throw wrong_input(name.location, fmt::format("`{}` is a fact about the device", name.value),
                        "choose another name");
    }
    entry_.program.parameters.push_back(std::move(parameter));
  }

  void add_argument(const ArgumentSpec& argument) {
    ValueType type = resolve_type(argument.type, entry_.types);
    if (const auto& model = function_.model;
        model && model->generates_text && model->type != nullptr && argument.name.value == "cache")
      type.element = model->type;
    type.is_const = type.is_pointer && !argument.is_mutable && !function_.is_output(argument);
    if (!type.is_pointer && type.element->name == "u64") {
      throw wrong_input(argument.type.element.location, "a function cannot take a u64",
                        "make it an i64");
    }
    add(argument.name, {argument.name.value, type, argument.type.hint, argument.type.is_optional});
  }

  void add_dimensions(const ArgumentSpec& argument) {
    std::vector<Text> names;
    for (const auto* list : {&argument.sizes, &argument.strides}) {
      for (const expr::Syntax& size : *list) {
        // If a whole size is `true` or `false`, it is the name of a dimension.
        if (size.op == Op::literal && !size.name.empty())
          names.push_back({size.name, size.location});
        collect_variables(size, names);
      }
    }
    for (const Text& name : names) {
      const bool is_known = entry_.program.find_parameter(name.value) != nullptr ||
                            find_named(function_.constants, name.value) != nullptr ||
                            (function_.model && function_.model->sizes.contains(name.value));
      if (is_known) continue;
      check_name(name, "a dimension");
      add(name, {.name = name.value, .type = {data_type("i64")}, .is_dimension = true});
    }
  }

  void add_readings(const ArgumentSpec& array) {
    if (array.is_model) {
      add({weights_parameter, array.name.location}, {.name = weights_parameter,
                                                     .type = {data_type("u8"), true, true},
                                                     .hint = Hint::multiple_of_16,
                                                     .reading = {{array.name.value, "weights"}}});
    }
    if (!array.is_on_host) return;
    const DataType* element = resolve_type(array.type, entry_.types).element;
    if (function_.find_input(array.name.value) != &array || array.is_mutable ||
        array.sizes.size() != 1 || !array.strides.empty() ||
        element->kind == DataType::Kind::floating || element->name == "u64") {
      throw wrong_input(
          array.name.location, fmt::format("`{}` cannot be on the host", array.name.value),
          "a host array is an input of integers with one dimension, as in `lengths: host i32[B]`");
    }
    // Other elements can be read only as the last one, or through the maximum, minimum or sum.
    constexpr int64_t most_elements = 16;
    const expr::Scope scope = function_scope(entry_, general_scope(entry_));
    const Expr length = expr::resolve_integer(array.sizes[0], scope);
    const int64_t longest = expr::range_under(length, extent_conditions(entry_)).high;
    const auto add_reading = [&](const std::string& kind, const DataType* type) {
      const Text name{array.name.value + "_" + kind, array.name.location};
      add(name, {.name = name.value, .type = {type}, .reading = {{array.name.value, kind}}});
    };
    if (element->kind == DataType::Kind::boolean) element = data_type("u8");
    for (const char* kind : {"max", "min", "last"}) add_reading(kind, element);
    for (const char* kind : {"sum", "max_step"}) add_reading(kind, data_type("i64"));
    for (int64_t index = 0; index < std::min(longest, most_elements); ++index)
      add_reading(std::to_string(index), element);
  }

  const Parameter& number_named(const Text& name, expr::Type widest) const {
    Strings known;
    for (const Parameter& parameter : entry_.program.parameters) {
      const expr::Type type = parameter.type.expression_type();
      if (type > widest || (widest == expr::Type::integer && type != widest)) continue;
      if (parameter.name == name.value) return parameter;
      known.push_back(parameter.name);
    }
    throw wrong_input(name.location,
                      fmt::format("`{}` is neither a dimension nor {} of `signature`", name.value,
                                  widest == expr::Type::integer ? "an integer" : "a scalar"),
                      suggest(name.value, known));
  }

  void check_extent(const Text& name, const Extent& extent) const {
    const bool is_sm_count = name.value == device_sm_count().text();
    const int64_t least = is_sm_count ? 1 : 0;
    if ((is_sm_count || number_named(name, expr::Type::integer).is_dimension) &&
        extent.low < least) {
      throw wrong_input(name.location,
                        fmt::format("`{}` cannot be less than {}", name.value, least));
    }
  }

  void check_example(const Example& example) const {
    Exprs conditions = entry_.program.domain;
    for (const auto& [name, value] : example.values) {
      const Expr variable = Expr::of(number_named(name, expr::Type::real).variable());
      if (variable.type() != expr::Type::real && variable.type() != expr::type_of(value)) {
        throw wrong_input(name.location,
                          fmt::format("`{}` is {}", name.value, expr::describe(variable.type())));
      }
      conditions.push_back(Expr::make(Op::equal, {variable, Expr::literal(value)}));
    }
    if (!expr::can_hold(conditions)) {
      throw wrong_input(example.location, "this example is outside `dims` or `requires`");
    }
  }

  void describe(const expr::Scope& fixed) const {
    // The header names a dimension even where it has one value.
    expr::Scope scope = general_scope(entry_);
    scope.insert(fixed.begin(), fixed.end());
    Program& program = entry_.program;
    const std::vector<const ArgumentSpec*> arguments = function_.c_arguments();
    for (size_t i = 0; i < program.parameters.size(); ++i) {
      Parameter& parameter = program.parameters[i];
      const auto* extent = find_named(function_.extents, parameter.name);
      if (parameter.reading) continue;
      if (i == 0 && function_.model) {
        parameter.handle_type = function_.model->handle_type;
        parameter.note = fmt::format("from {}_open", parameter.handle_type);
      } else if (parameter.is_dimension) {
        parameter.note =
            extent_text(extent != nullptr ? extent->value : Extent{0, largest_default_dimension});
      } else if (parameter.type.is_pointer && arguments[i]->is_on_host) {
        parameter.note = tensor_text(*arguments[i], parameter, scope) + " in host memory";
        parameter.host_length = resolve_sizes(arguments[i]->sizes, fixed).at(0);
      } else if (parameter.type.is_pointer) {
        parameter.note = tensor_text(*arguments[i], parameter, scope);
        parameter.extent = extent_of(*arguments[i], parameter, fixed);
      } else if (extent != nullptr) {
        parameter.note = fmt::format("{}, {}", parameter.type.name(), extent_text(extent->value));
      }
    }
    program.description = {
        fmt::format("Runs {}. Tensors are row-major unless they give strides, in",
                    function_.source.text_without_folder()),
        "elements. An output may not overlap another tensor."};
    if (function_.requirement) {
      program.description.push_back("Requires " +
                                    expr::resolve_condition(*function_.requirement, scope).text());
    }
  }

  [[nodiscard]] std::string tensor_text(const ArgumentSpec& tensor, const Parameter& parameter,
                                        const expr::Scope& scope) const {
    std::string text =
        fmt::format("{}[{}]", parameter.type.element->name, list_text(tensor.sizes, scope));
    if (!tensor.strides.empty())
      text += fmt::format(" strides({})", list_text(tensor.strides, scope));
    if (function_.is_output(tensor)) return "output, " + text;
    return (tensor.is_mutable ? "updated in place, " : "input, ") + text;
  }

  EntryPoint& entry_;
  const FunctionSpec& function_;
};

}  // namespace

void declare_function(EntryPoint& entry) try {
  FunctionDeclarer(entry).declare();
} catch (const expr::TypeError& error) {
  // Sizes and sets that are each short enough may be too long once they are joined.
  throw wrong_input(
      entry.function->name.location,
      fmt::format("in the sizes of `{}`, {}", entry.function->name.value, error.what()),
      "shorten them, or give a set in `dims` as a range and a `requires`");
}

expr::Scope function_scope(const EntryPoint& entry, expr::Scope scope) {
  for (const auto& [name, constant] : entry.function->constants) {
    if (constant.kind == Constant::Kind::value) scope[name.value] = Expr::literal(constant.value);
  }
  if (const auto& model = entry.function->model) {
    for (const auto& [name, size] : model->sizes) scope[name] = Expr::integer(size);
  }
  for (const auto& [name, extent] : entry.function->extents) {
    if (extent.low == extent.high) scope[name.value] = Expr::integer(extent.low);
  }
  return scope;
}

Exprs resolve_sizes(const std::vector<expr::Syntax>& sizes, const expr::Scope& scope) {
  Exprs resolved;
  for (const expr::Syntax& size : sizes) resolved.push_back(expr::resolve_integer(size, scope));
  return resolved;
}

Exprs function_domain(const EntryPoint& entry, const expr::Scope& scope) {
  const FunctionSpec& function = *entry.function;
  Exprs conditions = extent_conditions(entry);
  if (function.requirement) {
    for (const Expr& term :
         expr::conjuncts(expr::resolve_condition(*function.requirement, scope))) {
      conditions.push_back(term);
    }
  }
  for (const ArgumentSpec* argument : function.c_arguments()) {
    for (const auto* list : {&argument->sizes, &argument->strides}) {
      for (const expr::Syntax& syntax : *list) {
        const Expr size = expr::resolve_integer(syntax, scope);
        if (expr::range_under(size, conditions).low >= 0) continue;
        if (size.is_literal())
          throw wrong_input(syntax.location, "a size or stride cannot be negative");
        conditions.push_back(Expr::make(Op::greater_equal, {size, Expr::integer(0)}));
      }
    }
  }
  return conditions;
}

}  // namespace precast::manifest

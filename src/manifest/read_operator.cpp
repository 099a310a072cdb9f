#include "manifest/read_operator.hpp"

#include <fmt/format.h>

#include "manifest/function_interface.hpp"
#include "manifest/read_function.hpp"
#include "manifest/read_values.hpp"

namespace precast::manifest {
namespace {

Text read_qualified_name(const Node& table) {
  Text name = table.require("op", R"(op = "_C::silu_and_mul")").text();
  const Strings parts = split(replace_all(name.value, "::", "."), '.');
  if (name.value.find("::") == std::string::npos || parts.size() > 3 ||
      !std::ranges::all_of(parts, [](const std::string& part) { return is_identifier(part); })) {
    throw wrong_input(name.location, fmt::format("`{}` does not name an operator", name.value),
                      R"(for torch.ops._C.silu_and_mul, write "_C::silu_and_mul")");
  }
  return name;
}

void check_one_replacement(const Node& table) {
  const Node* callback = table.find("callback");
  if (callback != nullptr && callback->value != expr::Value(true)) throw callback->must_be("true");
  const auto count = std::ranges::count_if(Strings{"python", "kernel", "callback"},
                                           [&](const auto& key) { return table.find(key); });
  if (count == 1) return;
  throw wrong_input(
      table.key.location,
      fmt::format("`{}` needs exactly one of `python`, `kernel` and `callback`", table.key.value),
      R"(write python = "file.py:name", kernel = "NAME" or callback = true)");
}

// A call gives each dimension its value through an input's size or stride that is only that name.
void check_dimensions_are_given(const OperatorSpec& spec) {
  Strings given;
  for (const ArgumentSpec& input : spec.interface.inputs) {
    for (const auto* list : {&input.sizes, &input.strides}) {
      for (const expr::Syntax& size : *list) {
        if (size.op == expr::Op::variable && !input.type.is_optional) given.push_back(size.name);
      }
    }
  }
  for (const Parameter& parameter : spec.operands.parameters) {
    if (!parameter.is_dimension || contains(given, parameter.name)) continue;
    throw wrong_input(spec.interface.name.location,
                      fmt::format("no input of `{}` gives the dimension `{}` its value",
                                  spec.interface.name.value, parameter.name),
                      "use that name alone as a size or a stride of an input that is not optional");
  }
}

void declare_operands(const Node& table, OperatorSpec& spec) {
  FunctionSpec& interface = spec.interface;
  interface.inputs =
      read_inputs(table.require("signature", R"(signature = "out: mut bf16[N], x: bf16[N]")"));
  if (const Node* results = table.find("returns")) interface.results = read_inputs(*results);
  interface.constants = read_arguments(table.find("constants"));
  for (const ArgumentSpec* argument : interface.c_arguments()) {
    const bool is_plain_result =
        argument->kind == ArgumentSpec::Kind::tensor && !argument->type.is_optional;
    if (argument->is_on_host || (interface.is_output(*argument) && !is_plain_result)) {
      throw wrong_input(
          argument->name.location,
          fmt::format("an operator cannot have `{}` in this form", argument->name.value),
          "it takes tensors on the GPU and scalars, and returns tensors");
    }
  }
  EntryPoint entry{nullptr, &interface, {}, {interface.name.value}};
  declare_function(entry);
  spec.operands = std::move(entry.program);
  spec.operands.is_function = false;
  spec.operands.description = {fmt::format("Does the work of {}.", spec.qualified_name.value)};
  check_dimensions_are_given(spec);
}

const EntryPoint& kernel_named(const Text& name, const std::vector<EntryPoint>& entries) {
  Strings known;
  for (const EntryPoint& entry : entries) {
    if (entry.kernel == nullptr) continue;
    if (entry.program.name != name.value) {
      known.push_back(entry.program.name);
    } else if (entry.kernel->infers_signature) {
      throw wrong_input(name.location,
                        fmt::format("the kernel `{}` has no `signature`", name.value),
                        "write it out, so that the operator's can be checked against it");
    } else {
      return entry;
    }
  }
  throw wrong_input(name.location, fmt::format("there is no kernel `{}`", name.value),
                    suggest(name.value, known));
}

// Returns why the operand cannot be passed for the kernel's parameter, or nothing if it can.
std::string mismatch_of(const Parameter& operand, const Parameter& wanted) {
  const ValueType& given = operand.type;
  if (given.is_pointer != wanted.type.is_pointer ||
      (given.is_pointer ? given.element != wanted.type.element
                        : given.expression_type() != wanted.type.expression_type())) {
    return fmt::format("is {} here, and {} in the kernel", given.name(), wanted.type.name());
  }
  if (given.is_const && !wanted.type.is_const)
    return "is not `mut` here, and not `const` in the kernel";
  if (operand.is_optional && !wanted.is_optional) return "is optional here, and not in the kernel";
  return {};
}

void connect_kernel(const Text& name, const std::vector<EntryPoint>& entries, OperatorSpec& spec) {
  const EntryPoint& kernel = kernel_named(name, entries);
  spec.kernel = name;
  spec.kernel_table = kernel.table_name().value;
  spec.callee_parameters = kernel.program.parameters;
  for (const Parameter& wanted : spec.callee_parameters) {
    const Parameter* operand = spec.operands.find_parameter(wanted.name);
    const std::string mismatch = operand != nullptr
                                     ? mismatch_of(*operand, wanted)
                                     : "is a parameter of the kernel, and is not named here";
    if (mismatch.empty()) continue;
    throw wrong_input(name.location, fmt::format("`{}` {}", wanted.name, mismatch),
                      "each parameter of the kernel gets the operator's tensor, scalar or "
                      "dimension of the same name");
  }
}

}  // namespace

OperatorSpec read_operator(const Node& table, const std::vector<EntryPoint>& entries) {
  check_name(table.key, "an operator");
  table.allow_only({"op", "python", "kernel", "callback", "signature", "returns", "constants"});
  OperatorSpec spec{read_qualified_name(table), {table.key, {}, {}, {}, {}}};
  check_one_replacement(table);
  if (const Node* python = table.find("python")) {
    table.allow_only({"op", "python"});
    spec.python = read_reference(*python);
    return spec;
  }
  declare_operands(table, spec);
  spec.callee_parameters = spec.operands.parameters;
  if (const Node* kernel = table.find("kernel")) connect_kernel(kernel->text(), entries, spec);
  return spec;
}

}  // namespace precast::manifest

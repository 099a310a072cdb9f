#include "languages/triton/compilation.hpp"

#include <fmt/format.h>

#include "binary/verify.hpp"
#include "languages/images.hpp"
#include "program/checks.hpp"

namespace precast::frontend::triton {
namespace {

using expr::Op;

void add_hint_conditions(const CallArgument& actual, Exprs& conditions) {
  for (const CallArgument& item : actual.items) add_hint_conditions(item, conditions);
  if (actual.kind != CallArgument::Kind::value || actual.hint == Hint::none ||
      actual.is_hint_certain)
    return;
  const Expr& value = actual.value;
  const Expr sixteen = Expr::integer(16);
  const bool is_u64 = value.op() == Op::variable && value.variable().is_u64;
  Expr condition;
  if (actual.hint == Hint::one) {
    condition = Expr::make(Op::equal, {value, Expr::integer(1)});
  } else if (actual.type.is_pointer || is_u64) {
    condition = Expr::make(Op::aligned, {value, sixteen});
  } else {
    condition = Expr::make(Op::equal, {Expr::make(Op::modulo, {value, sixteen}), Expr::integer(0)});
  }
  if (!contains(conditions, condition)) conditions.push_back(condition);
}

Json argument_json(const CallArgument& actual, bool uses_hints) {
  const Hint hint = uses_hints || actual.is_hint_certain ? actual.hint : Hint::none;
  switch (actual.kind) {
    case CallArgument::Kind::constant: return {{"constant", actual.constant}};
    case CallArgument::Kind::descriptor:
      return {{"descriptor", actual.type.element->name},
              {"block", actual.block},
              {"swizzle_bytes", actual.swizzle_bytes}};
    case CallArgument::Kind::value:
      if (hint == Hint::one) return {{"constant", 1}};
      return {{"type",
               fmt::format("{}{}", actual.type.is_pointer ? "*" : "", actual.type.element->name)},
              {"is_multiple_of_16", hint == Hint::multiple_of_16}};
    default: break;
  }
  Json items = Json::array();
  for (const CallArgument& item : actual.items) items.push_back(argument_json(item, uses_hints));
  return {{"items", items}, {"fields", actual.fields}};
}

std::shared_ptr<const Kernel> kernel_of(const Json& answer, const Target& target,
                                        binary::KernelFacts& facts) {
  Kernel kernel = load_kernel(answer, answer.at("function"), target, facts);
  kernel.block = {answer.at("threads"), 1, 1};
  kernel.cluster = {answer.at("cluster_blocks"), 1, 1};
  kernel.shared_bytes = answer.at("shared_bytes");
  kernel.is_cooperative = answer.at("is_cooperative");
  kernel.is_dependent_launch = answer.at("is_dependent_launch");
  kernel.has_hidden_accesses = answer.at("has_hidden_accesses");
  kernel.recipe = to_text(answer.at("recipe"));
  return std::make_shared<Kernel>(std::move(kernel));
}

std::string settings_of(const Draft& draft, const std::vector<KernelParameter>& parameters) {
  Strings settings;
  for (size_t i = 0; i < draft.arguments.size(); ++i) {
    if (draft.arguments[i].kind != CallArgument::Kind::constant) continue;
    settings.push_back(parameters[i].name + "=" + constant_text(draft.arguments[i].constant));
  }
  for (const auto& [name, value] : draft.options)
    settings.push_back(name + "=" + constant_text(value));
  return join(settings, ", ");
}

// Fills the binary's parameter list, slot by slot as the worker laid it out.
class LaunchBuilder {
 public:
  LaunchBuilder(const Draft& draft, const std::vector<KernelParameter>& parameters, Launch& launch,
                Variant& variant)
      : draft_(draft), parameters_(parameters), launch_(launch), variant_(variant) {}

  void add(const Json& slot, std::vector<Write>& writes) {
    const std::string part = slot.at("part");
    if (part == "scratch") return add_scratch(slot.at("bytes_per_block"));

    const auto path = slot.at("path").get<std::vector<size_t>>();
    const CallArgument* actual = &draft_.arguments.at(path[0]);
    std::string name = parameters_[path[0]].name;
    for (size_t depth = 1; depth < path.size(); ++depth) {
      actual = &actual->items.at(path[depth]);
      name += fmt::format("[{}]", path[depth]);
    }
    if (slot.contains("written_by")) {
      writes.push_back({actual, name, slot["written_by"]});
    } else if (!launch_.kernel->has_hidden_accesses) {
      launch_.only_read.push_back(launch_.arguments.size());
    }
    if (actual->kind == CallArgument::Kind::descriptor) {
      add_descriptor_part(*actual, name, slot);
    } else {
      launch_.arguments.emplace_back(
          ValueArgument{name, actual->type, converted(actual->value, actual->type)});
    }
  }

 private:
  void add_scratch(int64_t bytes_per_block) {
    Expr address = Expr::literal(std::monostate{});
    if (bytes_per_block > 0) {
      Expr bytes = Expr::integer(bytes_per_block * launch_.kernel->cluster[0]);
      for (const Expr& size : launch_.grid) bytes = Expr::make(Op::multiply, {bytes, size});
      variant_.temporaries.push_back(
          {fmt::format("scratch.{}", variant_.temporaries.size()), bytes});
      address = variant_.temporaries.back().address();
    }
    launch_.arguments.emplace_back(ValueArgument{"scratch", {data_type("u8"), true}, address});
  }

  void add_descriptor_part(const CallArgument& actual, const std::string& name, const Json& slot) {
    const std::string part = slot.at("part");
    if (part == "tensor_map" || part == "base") add_descriptor_checks(actual, name);
    if (part == "tensor_map") {
      launch_.arguments.emplace_back(tensor_map_of(actual, name, slot));
      return;
    }
    if (part == "base") {
      launch_.arguments.emplace_back(ValueArgument{name, actual.type, actual.value});
      return;
    }
    const size_t axis = slot.value("axis", size_t{0});
    Expr value = Expr::boolean(part == "pads_with_nan" && actual.pads_with_nan);
    if (part == "shape") value = actual.shape.at(axis);
    if (part == "stride") value = actual.strides.at(axis);
    launch_.arguments.emplace_back(ValueArgument{fmt::format("{}'s {} {}", name, part, axis),
                                                 {data_type(slot.at("type").get<std::string>())},
                                                 value});
  }

  static Expr in_bytes(const Expr& stride, const CallArgument& actual) {
    return Expr::make(Op::multiply, {stride, Expr::integer(actual.type.element->bytes)});
  }

  // What Triton's TensorDescriptor asserts, on every target.
  void add_descriptor_checks(const CallArgument& actual, const std::string& name) {
    const auto subject = [&](std::string_view what, const Expr& value) {
      return subject_of(fmt::format("{}'s {}", name, what), value);
    };
    std::vector<Check>& checks = launch_.checks;
    checks.push_back({.subject = subject("address", actual.value),
                      .value = actual.value,
                      .wants_multiple_of_16 = true});
    for (size_t axis = 0; axis < actual.shape.size(); ++axis) {
      const Expr& size = actual.shape[axis];
      checks.push_back({subject(fmt::format("shape {}", axis), size), size, 1, INT32_MAX});
      const Expr& stride = actual.strides[axis];
      if (axis + 1 < actual.shape.size()) {
        const Expr bytes = in_bytes(stride, actual);
        checks.push_back({.subject = subject(fmt::format("stride {} in bytes", axis), bytes),
                          .value = bytes,
                          .wants_multiple_of_16 = true});
      } else if (!stride.is_literal()) {
        checks.push_back({subject("last stride", stride), stride, 1, 1});
      }
    }
  }

  static TensorMapArgument tensor_map_of(const CallArgument& actual, const std::string& name,
                                         const Json& slot) {
    TensorMapArgument map{.name = name,
                          .base = actual.value,
                          .shape = actual.shape,
                          .stride_bytes = {},
                          .box = slot.at("box"),
                          .data_type = slot.at("data_type"),
                          .swizzle = slot.at("swizzle"),
                          .fill = actual.pads_with_nan ? 1 : 0};
    for (const Expr& stride : actual.strides) map.stride_bytes.push_back(in_bytes(stride, actual));
    map.shape.back() =
        Expr::make(Op::multiply, {map.shape.back(), Expr::integer(slot.at("values_per_element"))});
    return map;
  }

  const Draft& draft_;
  const std::vector<KernelParameter>& parameters_;
  Launch& launch_;
  Variant& variant_;
};

}  // namespace

Exprs hint_conditions(const Draft& draft) {
  Exprs conditions;
  for (const CallArgument& actual : draft.arguments) add_hint_conditions(actual, conditions);
  return conditions;
}

Json compile_request(const Draft& draft, const manifest::Reference& source, const Target& target,
                     bool uses_hints) {
  Json arguments = Json::array();
  for (const CallArgument& actual : draft.arguments)
    arguments.push_back(argument_json(actual, uses_hints));
  return {{"job", "triton.compile"},
          {"source", reference_json(source)},
          {"target", target_json(target)},
          {"arguments", arguments},
          {"options", draft.options}};
}

Binary::Binary(const Json& compiled, const Target& target)
    : answer(&compiled), kernel(kernel_of(compiled, target, facts)) {}

Compiled append_launch(const Binary& loaded, const Draft& draft,
                       const std::vector<KernelParameter>& parameters, Variant& variant) {
  Launch launch{
      .kernel = loaded.kernel, .grid = draft.grid, .settings = settings_of(draft, parameters)};
  Compiled compiled{launch.kernel->shared_bytes,
                    excess_of(*launch.kernel, 0, loaded.answer->at("tensor_memory_columns"))};
  LaunchBuilder builder(draft, parameters, launch, variant);
  for (const Json& slot : loaded.answer->at("slots")) builder.add(slot, compiled.writes);
  binary::verify_launch(launch, loaded.facts);
  variant.steps.emplace_back(std::move(launch));
  return compiled;
}

Compiled append_launch(const Json& answer, const Draft& draft,
                       const std::vector<KernelParameter>& parameters, const Target& target,
                       Variant& variant) {
  return append_launch(Binary(answer, target), draft, parameters, variant);
}

}  // namespace precast::frontend::triton

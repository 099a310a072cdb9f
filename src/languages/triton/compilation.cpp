#include "languages/triton/compilation.hpp"

#include <fmt/format.h>

#include "binary/verify.hpp"
#include "languages/triton/parameter_rules.hpp"
#include "program/checks.hpp"

namespace precast::languages::triton {
namespace {

using expr::Op;

using messages::triton::Slot;
using messages::triton::SlotPart;

messages::triton::ArgumentType type_of(const CallArgument& argument) {
  switch (argument.kind) {
    case CallArgument::Kind::constant: return messages::ConstantArgument{argument.constant};
    case CallArgument::Kind::descriptor:
      return messages::triton::DescriptorType{std::string(argument.type.element->name),
                                              argument.block, argument.swizzle_bytes};
    case CallArgument::Kind::value:
      if (argument.hint == Hint::one) return messages::ConstantArgument{int64_t{1}};
      return messages::triton::ValueType{
          fmt::format("{}{}", argument.type.is_pointer ? "*" : "", argument.type.element->name),
          argument.hint == Hint::multiple_of_16};
    case CallArgument::Kind::tuple: break;
  }
  messages::triton::TupleType tuple{{}, argument.fields};
  for (const CallArgument& item : argument.items) tuple.items.push_back(type_of(item));
  return tuple;
}

LoadedKernel load(const messages::triton::CompiledKernel& result, const Target& target) {
  binary::KernelFacts facts;
  Kernel kernel = load_kernel(result.image, result.function, target, facts);
  kernel.block = {result.threads, 1, 1};
  kernel.cluster = {result.cluster_blocks, 1, 1};
  kernel.shared_bytes = result.shared_bytes;
  kernel.is_cooperative = result.is_cooperative;
  kernel.is_dependent_launch = result.is_dependent_launch;
  kernel.has_hidden_accesses = result.has_hidden_accesses;
  kernel.recipe = to_text(result.recipe);
  return {std::make_shared<Kernel>(std::move(kernel)), facts};
}

Exprs read_assumptions(const Strings& texts, const Arguments& arguments) {
  if (texts.empty()) return {};
  expr::Scope scope;
  for (size_t i = 0; i < arguments.size(); ++i) scope[fmt::format("p{}", i)] = arguments[i].value;
  Exprs conditions;
  for (const std::string& text : texts) {
    const Expr condition =
        expr::resolve_condition(expr::parse(Text::standalone("Triton", text)), scope);
    if (!condition.is(true)) conditions.push_back(condition);
  }
  return conditions;
}

// Fills the binary's parameter list, slot by slot as the worker laid it out.
class LaunchBuilder {
 public:
  LaunchBuilder(const Arguments& arguments, const std::vector<KernelParameter>& parameters,
                Launch& launch, Variant& variant)
      : arguments_(arguments), parameters_(parameters), launch_(launch), variant_(variant) {}

  void add(const Slot& slot, std::vector<Lowered::Write>& writes) {
    if (slot.part == SlotPart::scratch) return add_scratch(slot.bytes_per_block);

    const std::vector<size_t>& path = slot.path;
    const CallArgument* argument = &arguments_.at(path.at(0));
    std::string name = parameters_[path[0]].name;
    for (size_t depth = 1; depth < path.size(); ++depth) {
      argument = &argument->items.at(path[depth]);
      name += fmt::format("[{}]", path[depth]);
    }
    if (!slot.written_by.empty()) {
      writes.push_back({argument, name, slot.written_by});
      if (argument->value.type() == expr::Type::pointer)
        launch_.written.push_back(expr::base_of(argument->value).name);
    } else if (!launch_.kernel->has_hidden_accesses) {
      launch_.only_read.push_back(launch_.arguments.size());
    }
    if (argument->kind == CallArgument::Kind::descriptor) {
      add_descriptor_part(*argument, name, slot);
    } else {
      launch_.arguments.emplace_back(
          ValueArgument{name, argument->type, converted(argument->value, argument->type)});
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

  void add_descriptor_part(const CallArgument& argument, const std::string& name,
                           const Slot& slot) {
    const SlotPart part = slot.part;
    if (part == SlotPart::tensor_map || part == SlotPart::base)
      add_descriptor_checks(argument, name);
    if (part == SlotPart::tensor_map) {
      launch_.arguments.emplace_back(tensor_map_of(argument, name, slot));
      return;
    }
    if (part == SlotPart::base) {
      launch_.arguments.emplace_back(ValueArgument{name, argument.type, argument.value});
      return;
    }
    const size_t axis = slot.axis;
    Expr value = Expr::boolean(part == SlotPart::pads_with_nan && argument.pads_with_nan);
    if (part == SlotPart::shape) value = argument.shape.at(axis);
    if (part == SlotPart::stride) value = argument.strides.at(axis);
    launch_.arguments.emplace_back(
        ValueArgument{fmt::format("{}'s {} {}", name, messages::name_of(part), axis),
                      {data_type(slot.type)},
                      value});
  }

  static Expr in_bytes(const Expr& stride, const CallArgument& argument) {
    return Expr::make(Op::multiply, {stride, Expr::integer(argument.type.element->bytes)});
  }

  // Adds the checks that Triton's TensorDescriptor makes, on every target.
  void add_descriptor_checks(const CallArgument& argument, const std::string& name) {
    const auto subject = [&](std::string_view what, const Expr& value) {
      return subject_of(fmt::format("{}'s {}", name, what), value);
    };
    std::vector<Check>& checks = launch_.checks;
    checks.push_back({.subject = subject("address", argument.value),
                      .value = argument.value,
                      .wants_multiple_of_16 = true});
    for (size_t axis = 0; axis < argument.shape.size(); ++axis) {
      const Expr& size = argument.shape[axis];
      checks.push_back({subject(fmt::format("shape {}", axis), size), size, 1, INT32_MAX});
      const Expr& stride = argument.strides[axis];
      if (axis + 1 < argument.shape.size()) {
        const Expr bytes = in_bytes(stride, argument);
        checks.push_back({.subject = subject(fmt::format("stride {} in bytes", axis), bytes),
                          .value = bytes,
                          .wants_multiple_of_16 = true});
      } else if (!stride.is_literal()) {
        checks.push_back({subject("last stride", stride), stride, 1, 1});
      }
    }
  }

  static TensorMapArgument tensor_map_of(const CallArgument& argument, const std::string& name,
                                         const Slot& slot) {
    TensorMapArgument map{.name = name,
                          .base = argument.value,
                          .shape = argument.shape,
                          .stride_bytes = {},
                          .box = slot.box,
                          .data_type = slot.data_type,
                          .swizzle = slot.swizzle,
                          .fill = argument.pads_with_nan ? 1 : 0};
    for (const Expr& stride : argument.strides)
      map.stride_bytes.push_back(in_bytes(stride, argument));
    map.shape.back() =
        Expr::make(Op::multiply, {map.shape.back(), Expr::integer(slot.values_per_element)});
    return map;
  }

  const Arguments& arguments_;
  const std::vector<KernelParameter>& parameters_;
  Launch& launch_;
  Variant& variant_;
};

}  // namespace

messages::triton::Compile TritonKernel::request_for(const Arguments& arguments) const {
  messages::triton::Compile request = request_;
  for (const CallArgument& argument : arguments) request.arguments.push_back(type_of(argument));
  return request;
}

worker::Job TritonKernel::compile_job(const Arguments& arguments) const {
  return {worker::make_request(request_for(arguments))};
}

void TritonKernel::limit_hints(Arguments& arguments) const {
  Diagnostics ignored_warnings;  // the user did not ask for these hints, so do not warn about them
  for (size_t i = 0; i < arguments.size(); ++i)
    apply_parameter_rules(arguments[i], parameters_.at(i), ignored_warnings);
}

std::optional<worker::Job> TritonKernel::useful_hints_job(
    const Arguments& arguments, const std::vector<ArgumentPath>& hints) const {
  // A generated kernel reads nearly every tensor in whole rows, so a search would only cost time.
  const auto is_pointer = [&](const ArgumentPath& path) {
    return arguments.at(path.front()).type.is_pointer;
  };
  if (request_.generated && std::all_of(hints.begin(), hints.end(), is_pointer))
    return std::nullopt;
  const worker::Request compile = compile_job(arguments).request;
  worker::Job job{worker::make_request(messages::triton::FindUsefulHints{
      messages::decode<messages::triton::Compile>(compile.arguments), hints})};
  job.request.setup = compile.setup;
  return job;
}

std::string TritonKernel::settings_of(const Arguments& arguments) const {
  Strings settings;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].kind != CallArgument::Kind::constant) continue;
    settings.push_back(parameters_[i].name + "=" + constant_text(arguments[i].constant));
  }
  for (const auto& [name, value] : request_.options)
    settings.push_back(name + "=" + constant_text(value));
  return join(settings, ", ");
}

Lowered TritonKernel::lower(const Compiled& compiled, const Arguments& arguments,
                            Variant& variant) const {
  const auto& result = compiled.answer.result<messages::triton::CompiledKernel>();
  const LoadedKernel& loaded =
      compiled.kernel(result.function, [&] { return load(result, *target_); });
  Launch launch{.kernel = loaded.kernel, .grid = grid_, .settings = settings_of(arguments)};
  Lowered lowered{
      .shared_bytes = launch.kernel->shared_bytes,
      .exceeded_limit = find_exceeded_limit(*launch.kernel, 0, result.tensor_memory_columns)};
  LaunchBuilder builder(arguments, parameters_, launch, variant);
  for (const Slot& slot : result.slots) builder.add(slot, lowered.writes);
  binary::verify_launch(launch, loaded.facts);
  lowered.parts.push_back({std::move(launch), read_assumptions(result.assumptions, arguments)});
  return lowered;
}

}  // namespace precast::languages::triton

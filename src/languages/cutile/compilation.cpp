#include "languages/cutile/compilation.hpp"

#include <fmt/format.h>

#include "binary/verify.hpp"
#include "languages/cutile/arrays.hpp"
#include "program/checks.hpp"

namespace precast::languages::cutile {
namespace {

using messages::cutile::ArrayUse;
using messages::cutile::CompiledKernel;

std::vector<messages::cutile::Extent> extents_of(const Arguments& numbers) {
  std::vector<messages::cutile::Extent> extents;
  for (const CallArgument& number : numbers) {
    messages::cutile::Extent& extent = extents.emplace_back();
    if (number.hint == Hint::one) extent.value = 1;
    if (number.value.is_literal()) extent.value = number.value.as_integer();
    extent.is_multiple_of_16 = number.hint == Hint::multiple_of_16;
  }
  return extents;
}

messages::cutile::ArgumentType type_of(const CallArgument& argument) {
  if (const std::optional<Array> array = array_in(argument)) {
    return messages::cutile::ArrayType{std::string(array->base.type.element->name),
                                       array->base.hint == Hint::multiple_of_16,
                                       extents_of(array->shape),
                                       extents_of(array->strides),
                                       array->alias_group,
                                       array->may_overlap_itself};
  }
  if (argument.kind == CallArgument::Kind::constant)
    return messages::ConstantArgument{argument.constant};
  if (argument.kind == CallArgument::Kind::value)
    return messages::cutile::ScalarType{std::string(argument.type.element->name)};
  messages::cutile::TupleType tuple{};
  for (const CallArgument& item : argument.items) tuple.items.push_back(type_of(item));
  return tuple;
}

// The block stays at one thread, with no cluster and no dynamic shared memory. That is how cuTile
// launches: the driver takes the real values from the image.
LoadedKernel load(const CompiledKernel& result, const Target& target) {
  binary::KernelFacts facts;
  Kernel kernel = load_kernel(result.image, result.function, target, facts);
  kernel.is_dependent_launch = result.is_dependent_launch;
  kernel.has_hidden_accesses = result.has_hidden_accesses;
  return {std::make_shared<Kernel>(std::move(kernel)), facts};
}

class LaunchBuilder {
 public:
  LaunchBuilder(const CompiledKernel& result, Launch& launch, Lowered& lowered)
      : result_(result), launch_(launch), lowered_(lowered) {}

  void add(const CallArgument& argument, const std::string& name) {
    if (const std::optional<Array> array = array_in(argument)) {
      add_array(*array, name);
    } else if (argument.kind == CallArgument::Kind::value) {
      launch_.arguments.emplace_back(
          ValueArgument{name, argument.type, converted(argument.value, argument.type)});
    } else {
      for (size_t i = 0; i < argument.items.size(); ++i)
        add(argument.items[i], fmt::format("{}[{}]", name, i));
    }
  }

 private:
  void add_array(const Array& array, const std::string& name) {
    const ArrayUse& use = result_.arrays.at(array_count_++);
    if (!use.written_by.empty()) {
      lowered_.writes.push_back({&array.base, name, use.written_by});
    } else if (!result_.has_hidden_accesses) {
      launch_.only_read.push_back(launch_.arguments.size());
    }
    launch_.arguments.emplace_back(ValueArgument{name, array.base.type, array.base.value});
    add_extents(array.shape, name + "'s shape", data_type(use.index_type));
    add_extents(array.strides, name + "'s stride", data_type(use.index_type));
  }

  // The binary assumes that none is negative.
  void add_extents(const Arguments& extents, const std::string& what, const DataType* type) {
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      const Expr& value = extents[axis].value;
      const std::string name = fmt::format("{} {}", what, axis);
      launch_.checks.push_back({subject_of(name, value), value, 0, type->highest()});
      launch_.arguments.emplace_back(ValueArgument{name, {type}, value});
    }
  }

  const CompiledKernel& result_;
  Launch& launch_;
  Lowered& lowered_;
  size_t array_count_ = 0;
};

}  // namespace

messages::cutile::Compile TileKernel::request_for(const Arguments& arguments) const {
  messages::cutile::Compile request = request_;
  for (const CallArgument& argument : arguments) request.arguments.push_back(type_of(argument));
  return request;
}

worker::Job TileKernel::compile_job(const Arguments& arguments) const {
  return {worker::make_request(request_for(arguments), {"cuda.tile"})};
}

void TileKernel::limit_hints(Arguments& arguments) const {
  for (CallArgument& argument : arguments) {
    if (array_in(argument)) continue;
    argument.hint = Hint::none;
    limit_hints(argument.items);
  }
}

std::string TileKernel::settings_of(const Arguments& arguments) const {
  Strings settings;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].kind == CallArgument::Kind::constant)
      settings.push_back(parameters_.at(i) + "=" + constant_text(arguments[i].constant));
  }
  for (const auto& [name, value] : request_.options)
    settings.push_back(name + "=" + constant_text(value));
  return join(settings, ", ");
}

Lowered TileKernel::lower(const Compiled& compiled, const Arguments& arguments,
                          Variant& /*variant*/) const {
  const auto& result = compiled.answer.result<CompiledKernel>();
  const auto& [kernel, facts] =
      compiled.kernel(result.function, [&] { return load(result, *target_); });
  Launch launch{.kernel = kernel, .grid = grid_, .settings = settings_of(arguments)};
  Lowered lowered{.shared_bytes = facts.static_shared_bytes,
                  .exceeded_limit = find_exceeded_limit(*kernel, facts.static_shared_bytes)};
  LaunchBuilder builder(result, launch, lowered);
  for (size_t i = 0; i < arguments.size(); ++i) builder.add(arguments[i], parameters_.at(i));
  binary::verify_launch(launch, facts);
  lowered.parts.push_back({std::move(launch)});
  return lowered;
}

}  // namespace precast::languages::cutile

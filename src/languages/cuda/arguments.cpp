#include "languages/cuda/arguments.hpp"

#include <fmt/format.h>

#include "languages/typed_parameters.hpp"

namespace precast::languages::cuda {
namespace {

using manifest::Binding;
using messages::cuda::Layout;
using messages::cuda::LayoutKind;
using messages::cuda::Parameter;

messages::cuda::Shape shape_of(std::string name, const Binding& binding) {
  messages::cuda::Shape shape{std::move(name), {}};
  for (size_t i = 0; i < binding.items.size(); ++i)
    shape.items.push_back(
        shape_of(binding.fields.empty() ? "" : binding.fields[i], binding.items[i]));
  return shape;
}

bool is_number_or_pointer(const Parameter& described) {
  return described.is_pointer || (described.type && data_type(*described.type)->can_be_scalar());
}

// A pointer to void, to bytes or to a class such as float4 may stand for elements of any type.
TypedParameter typed(std::string name, const Parameter& described) {
  const DataType* element = data_type(described.type.value_or("u8"));
  return {std::move(name),
          {element, described.is_pointer, described.is_const},
          described.is_pointer && element->is_integer() && element->bytes == 1};
}

void assume_alignment(const Parameter& described, const Expr& value, Exprs& assumptions) {
  if (!described.type && described.alignment > 1 && value.type() == expr::Type::pointer)
    assumptions.push_back(
        Expr::make(expr::Op::aligned, {value, Expr::integer(described.alignment)}));
}

std::vector<const Layout*> items_by_offset(const Layout& layout) {
  std::vector<const Layout*> items;
  for (const Layout& item : layout.items) items.push_back(&item);
  std::stable_sort(items.begin(), items.end(),
                   [](const Layout* a, const Layout* b) { return a->offset < b->offset; });
  return items;
}

// Says where the struct has bytes that no field fills. Some of those may be padding.
std::string gaps_in(const Layout& layout) {
  Strings gaps;
  uint32_t end = 0;
  std::string place = "at its start";
  for (const Layout* item : items_by_offset(layout)) {
    if (item->offset > end) gaps.push_back(place);
    end = item->offset + item->bytes;
    place = fmt::format("after `{}`", item->value.name);
  }
  if (layout.bytes > end) gaps.push_back(place);
  return join(gaps, " and ");
}

class StructFiller {
 public:
  StructFiller(const DeclaredKernel& declared, const Location& location, Exprs& assumptions)
      : declared_(declared), location_(location), assumptions_(assumptions) {}

  // `start` is the offset of the struct or array that holds this value.
  void fill(const std::string& name, const Layout& layout, uint32_t start, const Binding& binding,
            const CallArgument& argument) {
    const uint32_t offset = start + layout.offset;
    check_kind(name, layout, binding);
    if (binding.kind != Binding::Kind::tuple) {
      const TypedParameter field = typed(name, layout.value);
      const Expr value = value_of_argument(field, argument, &binding, declared_);
      assume_alignment(layout.value, value, assumptions_);
      fields.push_back({offset, {name, field.type, value}});
      return;
    }
    for (size_t i = 0; i < layout.items.size(); ++i) {
      const std::string& field = layout.items[i].value.name;
      if (layout.items[i].kind == LayoutKind::missing) {
        throw wrong_input(location_, fmt::format("`{}` has no field `{}`", name, field),
                          "check its spelling; a field must be public, and not a bit-field");
      }
      fill(field.empty() ? fmt::format("{}[{}]", name, i) : name + "." + field, layout.items[i],
           offset, binding.items[i], argument.items[i]);
    }
    check_filled_once(name, layout);
  }

  std::vector<StructArgument::Field> fields;

 private:
  void check_kind(const std::string& name, const Layout& layout, const Binding& binding) const {
    const bool is_tuple = binding.kind == Binding::Kind::tuple;
    if (layout.kind == LayoutKind::array) {
      if (is_tuple && binding.fields.empty() && binding.items.size() == layout.length) return;
      throw wrong_input(location_, fmt::format("`{}` is an array of {}", name, layout.length),
                        fmt::format("give it a list of {} values", layout.length));
    }
    if (is_number_or_pointer(layout.value)) {
      if (!is_tuple) return;
      throw wrong_input(location_, fmt::format("`{}` is neither a struct nor an array", name),
                        "give it a single value");
    }
    if (layout.kind != LayoutKind::record)
      throw wrong_input(location_, fmt::format("`{}` has a type that cannot be passed", name),
                        "wrap the kernel in a __global__ function that takes numbers instead");
    if (!is_tuple || binding.fields.size() != binding.items.size())
      throw wrong_input(location_, fmt::format("`{}` is a struct", name),
                        R"(name its fields, as in { fields = { rows = "M", cols = "N" } })");
  }

  void check_filled_once(const std::string& name, const Layout& layout) const {
    const std::vector<const Layout*> items = items_by_offset(layout);
    for (size_t i = 1; i < items.size(); ++i) {
      if (items[i - 1]->offset + items[i - 1]->bytes <= items[i]->offset) continue;
      throw wrong_input(location_,
                        fmt::format("the fields `{}` and `{}` of `{}` overlap",
                                    items[i - 1]->value.name, items[i]->value.name, name),
                        "give only the largest member of a union");
    }
    if (layout.is_whole) return;
    throw wrong_input(
        location_,
        fmt::format("not every field of `{}` has a value: bytes are left {}", name,
                    gaps_in(layout)),
        "give every field; if those bytes are padding in a union, or in a class with constructors "
        "or an empty base, wrap the kernel in a __global__ function that takes the members");
  }

  const DeclaredKernel& declared_;
  const Location& location_;
  Exprs& assumptions_;
};

}  // namespace

StructShapes shapes_of_structs(const manifest::VariantSpec& spec) {
  StructShapes shapes;
  for (const auto& [name, binding] : spec.bindings) {
    if (binding.kind == Binding::Kind::tuple) shapes.push_back(shape_of(name.value, binding));
  }
  return shapes;
}

void add_arguments(const messages::cuda::CompiledKernel& compiled, const DeclaredKernel& declared,
                   const Call& call, Lowered::Part& part) {
  const manifest::VariantSpec& spec = *declared.spec;
  for (const Parameter& described : compiled.parameters) {
    const std::string& name = described.name;
    const auto layout = std::find_if(compiled.structs.begin(), compiled.structs.end(),
                                     [&](const Layout& each) { return each.value.name == name; });
    if (layout != compiled.structs.end()) {
      const auto& [key, binding] = *find_named(spec.bindings, name);
      StructFiller filler(declared, key.location, part.assumptions);
      filler.fill(name, *layout, 0, binding, call.arguments.at(name));
      part.launch.arguments.emplace_back(
          StructArgument{name, layout->bytes, layout->alignment, std::move(filler.fields)});
    } else if (is_number_or_pointer(described)) {
      const TypedParameter parameter = typed(name, described);
      const Expr value = value_for(parameter, declared, call);
      assume_alignment(described, value, part.assumptions);
      part.launch.arguments.emplace_back(ValueArgument{name, parameter.type, value});
    } else {
      throw wrong_input(
          spec.source.name.location,
          fmt::format("parameter `{}` of `{}` is neither a number nor a pointer", name,
                      spec.source.name.value),
          fmt::format(R"(if it is a struct, fill it: bind.{} = {{ fields = {{ rows = "M" }} }})",
                      name));
    }
  }
}

}  // namespace precast::languages::cuda

#include "emit/bindings/interface.hpp"

#include <fmt/format.h>

namespace precast::bindings {
namespace {

// Solves `declared == actual` for the variable. The solution need not be exact, because every size
// is checked once the dimensions are known.
std::optional<Expr> solve_for(const std::string& variable, const Expr& declared,
                              const Expr& actual) {
  using expr::Op;
  if (declared.op() == Op::variable)
    return declared.variable().name == variable ? std::optional(actual) : std::nullopt;
  if (declared.operands().size() != 2) return std::nullopt;
  const size_t known = declared[0].is_integer_literal() ? 0 : 1;
  if (!declared[known].is_integer_literal() || declared[known].as_integer() == 0)
    return std::nullopt;
  const auto undo = [&](Op inverse) {
    return solve_for(variable, declared[1 - known], Expr::make(inverse, {actual, declared[known]}));
  };
  switch (declared.op()) {
    case Op::add: return undo(Op::subtract);
    case Op::multiply: return undo(Op::floor_divide);
    case Op::subtract: return known == 1 ? undo(Op::add) : std::nullopt;
    default: return std::nullopt;
  }
}

// Sizes come first, since the stride of an axis with one element may be anything.
std::optional<DimensionSource> find_reading(const std::string& dimension,
                                            const std::vector<Slot>& slots) {
  for (const bool is_stride : {false, true}) {
    for (const Slot& slot : slots) {
      const std::optional<Layout>& layout = slot.parameter->layout;
      if (!layout || slot.parameter->is_optional) continue;
      const Exprs& declared = is_stride ? layout->strides : layout->sizes;
      for (size_t axis = 0; axis < declared.size(); ++axis) {
        if (const auto formula = solve_for(dimension, declared[axis], Expr::of({.name = "actual"})))
          return DimensionSource{slot.index, axis, is_stride, *formula};
      }
    }
  }
  return std::nullopt;
}

Slot::Kind kind_of_slot(const Parameter& parameter) {
  if (!parameter.handle_type.empty()) return Slot::Kind::model;
  if (parameter.type.is_pointer) return Slot::Kind::tensor;
  return parameter.is_dimension ? Slot::Kind::dimension : Slot::Kind::scalar;
}

}  // namespace

Strings names_avoiding(const Strings& names, std::string_view reserved) {
  const Strings words = split(reserved, ' ');
  Strings used = concatenate({names, words});
  return map_to_strings(names, [&](std::string name) {
    if (!contains(words, name) && !name.starts_with("__")) return name;
    if (name.starts_with('_')) name.insert(0, "arg");
    while (contains(used, name)) name += '_';
    used.push_back(name);
    return name;
  });
}

Interface::Interface(const Library& library, size_t position, std::string own_name,
                     const Renaming& rename)
    : program(library.programs[position]),
      index(position),
      name(std::move(own_name)),
      symbol(library.symbol(program)),
      checker(fmt::format("{}_rt_{}_tensors", library.name, program.name)) {
  const Strings names =
      rename(map_to_strings(program.parameters, [](const Parameter& p) { return p.name; }));
  std::map<Slot::Kind, size_t> counts;
  for (const Parameter& parameter : program.parameters) {
    if (parameter.reading) continue;
    if (program.is_function && parameter.type.is_pointer && !parameter.layout &&
        parameter.handle_type.empty())
      throw std::logic_error(fmt::format("{} of {} has no layout", parameter.name, symbol));
    const Slot::Kind kind = kind_of_slot(parameter);
    slots.push_back({&parameter, kind, counts[kind]++, names[slots.size()]});
  }
  for (Slot& slot : slots) {
    if (slot.kind == Slot::Kind::dimension)
      slot.reading = find_reading(slot.parameter->name, slots);
  }
}

Strings Interface::each(Slot::Kind kind, const Spelling& spell) const {
  Strings spelled;
  for (const Slot& slot : slots) {
    if (slot.kind == kind) spelled.push_back(spell(slot));
  }
  return spelled;
}

Strings Interface::each_given(const Spelling& spell) const {
  Strings spelled;
  for (const Slot& slot : slots) {
    if (!slot.reading) spelled.push_back(spell(slot));
  }
  return spelled;
}

Strings Interface::each(const Spelling& spell) const { return map_to_strings(slots, spell); }

Strings Interface::documentation() const {
  const Strings parameters = each_given([](const Slot& slot) {
    const Parameter& parameter = *slot.parameter;
    return fmt::format("- `{}`: `{}`{}", slot.name,
                       parameter.note.empty() ? parameter.type.name() : parameter.note,
                       parameter.is_optional ? ", optional" : "");
  });
  return parameters.empty() ? program.description
                            : concatenate({program.description, {""}, parameters});
}

std::vector<Interface> interfaces_of(const Library& library, const Renaming& rename) {
  const Strings names =
      rename(map_to_strings(library.programs, [](const Program& p) { return p.name; }));
  std::vector<Interface> interfaces;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!library.programs[i].is_internal()) interfaces.emplace_back(library, i, names[i], rename);
  }
  return interfaces;
}

std::string model_of(const Library& library, const Slot& handle) {
  return handle.parameter->handle_type.substr(library.name.size() + 1);
}

std::string declared_type(const Parameter& tensor) {
  if (!tensor.layout) return tensor.type.name();
  const auto list = [](const Exprs& sizes) {
    return join(map_to_strings(sizes, [](const Expr& size) { return size.text(); }), ", ");
  };
  const std::string type =
      fmt::format("{}[{}]", tensor.type.element->name, list(tensor.layout->sizes));
  return tensor.layout->strides.empty()
             ? "a dense " + type
             : fmt::format("{} strides({})", type, list(tensor.layout->strides));
}

}  // namespace precast::bindings

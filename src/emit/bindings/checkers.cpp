#include "emit/bindings/checkers.hpp"

#include "emit/bindings/support.hpp"
#include "emit/c/code.hpp"
#include "expr/print_code.hpp"

namespace precast::bindings {
namespace {

std::vector<Interface> checked_interfaces(const Library& library) {
  return interfaces_of(library, [](const Strings& names) {
    return map_to_strings(names, [](const std::string& name) { return "arg_" + name; });
  });
}

std::string checker_prototype(const Interface& entry, std::string_view tensor_type) {
  const Strings scalars = entry.each(Slot::Kind::scalar, [](const Slot& slot) {
    return fmt::format(", {} {}", slot.parameter->type.c_name(), slot.name);
  });
  return fmt::format("int {}(int device, {}* tensors, int64_t* dimensions{})", entry.checker,
                     tensor_type, join(scalars, ""));
}

std::string place_in_checker(const Slot& slot) {
  switch (slot.kind) {
    case Slot::Kind::tensor: return fmt::format("tensors[{}].data", slot.index);
    case Slot::Kind::dimension: return fmt::format("dimensions[{}]", slot.index);
    default: return slot.name;
  }
}

void write_reading(const Slot& slot, const DimensionSource& reading, emit::CodeWriter& out) {
  const auto actual = [&](const expr::Variable&) {
    return reading.is_stride
               ? fmt::format("rt_stride(&tensors[{}], {})", reading.tensor, reading.axis)
               : fmt::format("tensors[{}].shape[{}]", reading.tensor, reading.axis);
  };
  out.line("{} = {};", place_in_checker(slot),
           expr::to_code(reading.formula, {actual, "&check.fault"}));
}

void write_layout_check(const Interface& entry, const Slot& tensor, const Layout& layout,
                        emit::CodeWriter& out) {
  const auto place = [&](const expr::Variable& variable) {
    return place_in_checker(
        *std::find_if(entry.slots.begin(), entry.slots.end(),
                      [&](const Slot& s) { return s.parameter->name == variable.name; }));
  };
  const auto write_list = [&](std::string_view name, const Exprs& values) -> std::string_view {
    if (values.empty()) return "NULL";
    const Strings code = map_to_strings(
        values, [&](const Expr& value) { return expr::to_code(value, {place, "&check.fault"}); });
    out.line("const int64_t {}[] = {{{}}};", name, join(code, ", "));
    return name;
  };
  if (layout.sizes.empty()) return;
  out.open("if (tensors[{}].rank != RT_ABSENT)", tensor.index);
  const std::string_view sizes = write_list("sizes", layout.sizes);
  const std::string_view strides = write_list("strides", layout.strides);
  out.line("RT_TRY(rt_check_layout(&check, {}, {}, {}));", tensor.index, sizes, strides);
  out.close();
}

void write_checker(const Interface& entry, emit::CodeWriter& out) {
  const Strings rules = entry.each(Slot::Kind::tensor, [](const Slot& slot) {
    const Parameter& tensor = *slot.parameter;
    return fmt::format("{{{}, {}, {}, {}, {}}},", emit::string_literal(tensor.name),
                       emit::string_literal(declared_type(tensor)),
                       tensor.layout ? std::to_string(tensor.layout->sizes.size()) : "RT_ANY_RANK",
                       tensor.type.element->bytes, tensor.layout && tensor.layout->is_output);
  });
  out.blank();
  out.open("RT_EXTERN RT_EXPORT {}", checker_prototype(entry, "RtTensor"));
  out.line("(void)dimensions;");
  for (const std::string& scalar : entry.each(Slot::Kind::scalar, place_in_checker))
    out.line("(void){};", scalar);
  if (!rules.empty()) {
    out.open("static const RtTensorRule rules[] =");
    for (const std::string& rule : rules) out.line("{}", rule);
    out.close(";");
  }
  out.line("RtTensorCheck check = {{{}, {}, tensors, {}, RT_FAULT_NONE}};",
           emit::string_literal(entry.symbol), rules.empty() ? "NULL" : "rules", rules.size());
  out.line("RT_TRY(rt_check_tensors(&check, device));");
  for (const Slot& slot : entry.slots) {
    if (slot.reading) write_reading(slot, *slot.reading, out);
  }
  for (const Slot& slot : entry.slots) {
    if (const auto& layout = slot.parameter->layout) write_layout_check(entry, slot, *layout, out);
  }
  out.line("return {};", entry.program.is_function ? "rt_check_outputs_apart(&check)" : "RT_OK");
  out.close();
}

}  // namespace

std::string checker_definitions(const Library& library) {
  const auto has_tensors = [](const std::string& binding) { return binding != "pkg-config"; };
  if (std::none_of(library.bindings.begin(), library.bindings.end(), has_tensors)) return {};
  emit::CodeWriter out;
  out.blank();
  out.append(pasted_headers({"tensor.h", "tensor_checks.h"}));
  out.blank();
  out.open("RT_EXTERN RT_EXPORT int {}_rt_device_of(void* stream)", library.name);
  out.line("return rt_device_of_stream(stream);");
  out.close();
  for (const Interface& entry : checked_interfaces(library)) write_checker(entry, out);
  return out.text();
}

std::string checker_declarations(const Library& library, std::string_view tensor_type) {
  std::string text =
      fmt::format("extern \"C\" {{\nint {}_rt_device_of(void* stream);\n", library.name);
  for (const Interface& entry : checked_interfaces(library))
    text += checker_prototype(entry, tensor_type) + ";\n";
  return text + "}\n";
}

}  // namespace precast::bindings

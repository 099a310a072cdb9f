#include "emit/bindings/python_extension.hpp"

#include "emit/bindings/checkers.hpp"
#include "emit/bindings/support.hpp"
#include "emit/c/source.hpp"
#include "expr/print_code.hpp"

namespace precast::bindings {
namespace {

int dlpack_code(const DataType& type) {
  // DLPack has no fp8e4b15, so that is passed as bytes, as it is to Triton.
  static const std::map<std::string_view, int> floats{{"bf16", 4},      {"fp8e4nv", 10},
                                                      {"fp8e4b8", 11},  {"fp8e5", 12},
                                                      {"fp8e5b16", 13}, {"fp8e4b15", 1}};
  switch (type.kind) {
    case DataType::Kind::signed_integer: return 0;
    case DataType::Kind::unsigned_integer: return 1;
    case DataType::Kind::boolean: return 6;
    default: return floats.contains(type.name) ? floats.at(type.name) : 2;
  }
}

// The name is both an enumerator of `Kind` and a member of `Number`.
std::string_view number_kind(const DataType& type) {
  if (type.kind == DataType::Kind::floating) return "real";
  return type.name == "u64" ? "u64" : "integer";
}

std::string parameter_row(const Slot& slot) {
  if (slot.kind == Slot::Kind::model)
    return fmt::format("{{{}, Kind::model, \"\"}},", emit::string_literal(slot.name));
  const ValueType& type = slot.parameter->type;
  const DataType& element = *type.element;
  std::string rest;
  if (type.is_pointer) {
    rest = fmt::format(", {{{}, {}, 1}}, {}", dlpack_code(element), 8 * element.bytes,
                       slot.parameter->is_optional);
  } else if (number_kind(element) == "integer") {
    rest = fmt::format(", {{}}, false, {}, {}", expr::integer_code(element.lowest()),
                       expr::integer_code(element.highest()));
  }
  std::string_view access = type.is_const ? "input" : "writable";
  if (slot.parameter->host_length) access = "host";
  return fmt::format("{{{}, Kind::{}, {}{}}},", emit::string_literal(slot.name),
                     type.is_pointer ? access : number_kind(element),
                     emit::string_literal(element.name), rest);
}

// Returns the table's name and length, as the initializers of an Entry.
std::string write_parameter_table(const std::string& name, const Strings& rows,
                                  emit::CodeWriter& out) {
  if (rows.empty()) return "nullptr, 0";
  out.open("constexpr Parameter {}[] =", name);
  for (const std::string& row : rows) out.line("{}", row);
  out.close(";");
  return fmt::format("{}, {}", name, rows.size());
}

void write_performer(const Library& library, const Interface& entry, emit::CodeWriter& out) {
  const Strings given = entry.each_given([](const Slot& slot) { return slot.name; });
  const auto number = [&](const Slot& slot) {
    const ValueType& type = slot.parameter->type;
    return fmt::format("static_cast<{}>(call.numbers[{}].{})", type.c_name(),
                       std::find(given.begin(), given.end(), slot.name) - given.begin(),
                       number_kind(*type.element));
  };
  const auto argument = [&](const Slot& slot) {
    if (slot.kind == Slot::Kind::scalar) return ", " + number(slot);
    if (slot.kind == Slot::Kind::model)
      return fmt::format(", static_cast<::{}*>(call.model)", slot.parameter->handle_type);
    if (slot.kind == Slot::Kind::dimension) return fmt::format(", dimensions[{}]", slot.index);
    return fmt::format(", static_cast<{}>(call.tensors[{}].data)", slot.parameter->type.c_name(),
                       slot.index);
  };
  const Strings dimensions = entry.each(
      Slot::Kind::dimension, [&](const Slot& slot) { return slot.reading ? "0" : number(slot); });
  std::string arguments = join(entry.each(argument), "");

  out.open("int perform{}(Call& call)", entry.index);
  out.line("int64_t dimensions[most_arguments] = {{{}}};", join(dimensions, ", "));
  out.line("const int status = ::{}(call.device, call.tensors, dimensions{});", entry.checker,
           join(entry.each(Slot::Kind::scalar, argument), ""));
  out.line("if (status != 0) return status;");
  if (entry.program.is_function) {
    arguments += ", call.workspace, call.workspace_bytes";
    out.line("auto* handle = static_cast<::{}_rt_handle*>(call.handle);", library.name);
    out.line("if (call.action == Action::rebind) return ::{}_rebind(handle{});", entry.symbol,
             arguments);
    out.open("if (call.action == Action::bind)");
    out.line("const int outcome = ::{}_bind(call.stream{}, &handle);", entry.symbol, arguments);
    out.line("call.handle = handle;");
    out.line("return outcome;");
    out.close();
  }
  out.line("return ::{}(call.stream{});", entry.symbol, arguments);
  out.close();
}

// Returns its row of the table of entries.
std::string write_native_entry(const Library& library, const Interface& entry,
                               emit::CodeWriter& out) {
  out.blank();
  const std::string parameters = write_parameter_table(fmt::format("parameters{}", entry.index),
                                                       entry.each_given(parameter_row), out);
  write_performer(library, entry, out);
  std::string row =
      fmt::format("{}, {}, perform{}", emit::string_literal(entry.symbol), parameters, entry.index);
  if (!entry.program.is_function) return row;

  const std::string dimensions =
      write_parameter_table(fmt::format("dimensions{}", entry.index),
                            entry.each(Slot::Kind::dimension, parameter_row), out);
  const Strings sizes = entry.each(Slot::Kind::dimension, [](const Slot& slot) {
    return fmt::format("sizes[{}].integer, ", slot.index);
  });
  out.open("int size{}([[maybe_unused]] const Number* sizes, bool is_up_to, size_t* bytes)",
           entry.index);
  out.line("return (is_up_to ? ::{0}_workspace_max : ::{0}_workspace)({1}bytes);", entry.symbol,
           join(sizes, ""));
  out.close();
  return fmt::format("{}, {}, size{}", row, dimensions, entry.index);
}

void write_native_library(const Library& library, const Strings& rows, emit::CodeWriter& out) {
  out.blank();
  out.open("constexpr Entry entries[] =");
  for (const std::string& row : rows) out.line("{{{}}},", row);
  out.close(";");
  if (!library.models.empty()) {
    out.open("constexpr ModelType model_types[] =");
    for (const Model& model : library.models)
      out.line("type_of_model<::{0}_{1}, ::{0}_{1}_open, ::{0}_{1}_close>(\"{0}_{1}_open\"),",
               library.name, model.name);
    out.close(";");
  }
  out.open("constexpr Library tables =");
  out.line(
      "\"{0}_load\", entries, {1}, dlpack::{2}, ::{0}_load, ::{0}_rt_device_of, ::{0}_last_error,",
      library.name, rows.size(),
      library.targets.front()->vendor == Target::Vendor::amd ? "rocm" : "cuda");
  if (library.has_functions()) {
    const std::string handle = fmt::format("static_cast<::{}_rt_handle*>(handle)", library.name);
    out.line("[](void* handle, void* stream) {{ return ::{}_rt_run({}, stream); }},", library.name,
             handle);
    out.line("[](void* handle) {{ ::{}_rt_destroy({}); }},", library.name, handle);
  }
  if (!library.models.empty()) out.line("model_types, {},", library.models.size());
  out.close(";");
  out.line("const Library& library() {{ return tables; }}");
}

}  // namespace

std::string python_extension(const Library& library, const std::vector<Interface>& entries) {
  size_t most_arguments = 0;
  for (const Interface& entry : entries)
    most_arguments = std::max(most_arguments, entry.slots.size());
  emit::CodeWriter out;
  out.append(emit::block_comment(library.banner));
  out.line("#include \"../../../{}\"\n", emit::header_path(library.name));
  out.line("#define RT_MOST_ARGUMENTS {}\n", most_arguments);
  out.append(pasted_headers({"tensor.h", "python/python_api.hpp", "python/dlpack_api.hpp",
                             "python/tables.hpp", "python/values.hpp", "python/tensors.hpp",
                             "python/definition.hpp", "python/module.hpp"}));
  out.line("{}\nnamespace {{", checker_declarations(library, "RtTensor"));
  const Strings rows = map_to_strings(
      entries, [&](const Interface& entry) { return write_native_entry(library, entry, out); });
  write_native_library(library, rows, out);
  out.line("\n}}  // namespace\n");
  out.open(R"(extern "C" __attribute__((visibility("default"))) PyObject* PyInit__native())");
  out.line("return create_module();");
  out.close();
  return out.text();
}

}  // namespace precast::bindings

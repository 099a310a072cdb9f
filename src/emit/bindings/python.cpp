#include "emit/bindings/bindings.hpp"
#include "emit/bindings/python_extension.hpp"
#include "emit/bindings/support.hpp"

namespace precast::bindings {
namespace {

constexpr std::string_view package_opening =
    R"("""GPU kernels that take any DLPack tensor.

A call checks its arguments, enqueues its work and returns. With no `stream` it takes the current
one of the tensors' framework, if that offers it through DLPack, and otherwise the default stream.
"""

from __future__ import annotations

from . import rt  # first, since it checks the interpreter
from . import _native
)";

Strings python_names(const Strings& names) {
  return names_avoiding(
      names,
      "False None True and as assert async await break class continue def del elif else except "
      "finally for from global if import in is lambda nonlocal not or pass raise return try while "
      "with yield "
      // PyTorch's schema parser also reserves these.
      "Ellipsis NoneType self "
      // The names that the package itself uses.
      "_native bound rt stream workspace");
}

std::string_view python_number(const DataType& type) {
  if (type.kind == DataType::Kind::boolean) return "bool";
  return type.is_integer() ? "int" : "float";
}

std::string python_declaration(const Slot& slot) {
  const Parameter& parameter = *slot.parameter;
  if (slot.kind == Slot::Kind::model) return slot.name + ": rt.Model";
  return fmt::format(
      "{}: {}{}", slot.name,
      parameter.type.is_pointer ? "rt.Tensor" : python_number(*parameter.type.element),
      parameter.is_optional ? " | None" : "");
}

std::string schema_declaration(const Slot& slot) {
  const ValueType& type = slot.parameter->type;
  if (!type.is_pointer) {
    return fmt::format(
        "{} {}", type.element->is_integer() ? "SymInt" : python_number(*type.element), slot.name);
  }
  return fmt::format("Tensor{}{} {}", type.is_const ? "" : fmt::format("(a{}!)", slot.index),
                     slot.parameter->is_optional ? "?" : "", slot.name);
}

void write_python_function(const std::string& name, std::initializer_list<Strings> parameters,
                           std::string_view result, const Strings& documentation,
                           const std::string& body, emit::CodeWriter& out) {
  const Strings lines = map_to_strings(documentation, [](const std::string& line) {
    return replace_all(emit::comment_text(line), "\"", "'");
  });
  out.line("\n\ndef {}({}) -> {}:", name, join(concatenate(parameters), ", "), result);
  out.line(R"(    """{}{}""")", replace_all(join(lines, "\n    "), "\n    \n", "\n\n"),
           lines.size() > 1 ? "\n    " : "");
  out.line("    {}", body);
}

void write_python_entry(const Interface& entry, emit::CodeWriter& out) {
  const auto then_name = [](const Slot& slot) { return ", " + slot.name; };
  const Strings given = entry.each_given(python_declaration);
  const std::string passed = join(entry.each_given(then_name), "");
  const std::string stream = "stream: rt.Stream = None";
  if (!entry.program.is_function) {
    return write_python_function(
        entry.name, {given, {"*", stream}}, "None", entry.documentation(),
        fmt::format("_native.call({}, stream, None{})", entry.index, passed), out);
  }
  const std::string workspace = "*, workspace: rt.Tensor | None = None";
  const std::string arguments = fmt::format("{}, stream, workspace{}", entry.index, passed);
  const std::string& stem = entry.program.name;
  write_python_function(entry.name, {given, {workspace, stream}}, "None", entry.documentation(),
                        fmt::format("_native.call({})", arguments), out);
  write_python_function(stem + "_bind", {given, {workspace, stream}}, "rt.Bound",
                        {"Fixes that call for the stream's device, and runs nothing."},
                        fmt::format("return rt.Bound({})", arguments), out);
  write_python_function(
      stem + "_rebind", {{"bound: rt.Bound"}, given, {workspace}}, "None",
      {"Gives it other arguments, for the runs to come. On failure it keeps the old."},
      fmt::format("bound._rebind({}, workspace{})", entry.index, passed), out);
  for (const bool is_up_to : {false, true}) {
    write_python_function(stem + (is_up_to ? "_workspace_max" : "_workspace"),
                          {entry.each(Slot::Kind::dimension, python_declaration)}, "int",
                          {fmt::format("The bytes of workspace that are enough for {}.",
                                       is_up_to ? "all sizes up to these" : "these sizes")},
                          fmt::format("return _native.size_workspace({}, {}{})", entry.index,
                                      is_up_to ? "True" : "False",
                                      join(entry.each(Slot::Kind::dimension, then_name), "")),
                          out);
  }
}

void write_operator(const Interface& entry, emit::CodeWriter& out) {
  Strings written;
  for (const Slot& slot : entry.slots) {
    if (slot.kind == Slot::Kind::tensor && !slot.parameter->type.is_const)
      written.push_back('"' + slot.name + '"');
  }
  out.line(R"x(    rt._Operator({}, "({}) -> ()", [{}]),)x", entry.name,
           join(entry.each_given(schema_declaration), ", "), join(written, ", "));
}

}  // namespace

std::string python_package_name(const std::string& library) { return python_names({library})[0]; }

emit::FileSet emit_python(const Library& library) {
  const std::vector<Interface> entries = interfaces_of(library, python_names);
  // Without this, Python could mistake a licence notice for a declaration of the file's encoding.
  const std::string banner = "# coding: utf-8\n" + line_comment("#", library.banner);
  emit::CodeWriter out;
  out.append(banner);
  out.append(package_opening);
  for (const Model& model : library.models) {
    if (!model.sizes.empty()) out.blank();
    for (const auto& [name, size] : model.sizes)
      out.line("{} = {}", to_upper(model.name + "_" + name), size);
    write_python_function(
        model.name + "_open", {{"weights: rt.Path", "*", "stream: rt.Stream = None"}}, "rt.Model",
        {"Loads a checkpoint onto the stream's device: a .safetensors file, an index, or a "
         "folder."},
        fmt::format("return rt._open_model({}, stream, weights)", &model - library.models.data()),
        out);
  }
  for (const Interface& entry : entries) write_python_entry(entry, out);
  out.line("\n\nrt._operators[:] = [");
  for (const Interface& entry : entries) {
    if (!entry.program.is_method()) write_operator(entry, out);
  }
  out.line("]");

  const std::string folder = fmt::format("src/{}/", library.name);
  return {{folder + "python/__init__.py", out.text()},
          {folder + "python/rt.py", banner + support_file("python/rt.py", library)},
          {folder + std::string(python_extension_source), python_extension(library, entries)}};
}

}  // namespace precast::bindings

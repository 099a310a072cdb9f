#include "emit/bindings/bindings.hpp"
#include "emit/bindings/checkers.hpp"
#include "emit/bindings/support.hpp"

namespace precast::bindings {
namespace {

constexpr std::string_view cpp_includes = R"(
#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

struct __half;
struct __nv_bfloat16;
)";

Strings cpp_names(const Strings& names) {
  std::vector<Parameter> parameters;
  for (const std::string& name : names) parameters.push_back({name, {}});
  return emit::c_parameter_names(
      parameters, {"assert", "bound", "bytes", "device", "dimensions", "handle", "offsetof", "rt",
                   "std", "tensors", "workspace"});
}

std::string cpp_type(const Parameter& parameter) {
  const DataType& element = *parameter.type.element;
  if (!parameter.handle_type.empty())
    return fmt::format("const rt::Model<::{}>&", parameter.handle_type);
  if (!parameter.type.is_pointer) {
    return element.is_integer() ? fmt::format("rt::Integer<{}>", element.c_name)
                                : parameter.type.c_name();
  }
  const std::string pointee =
      (parameter.type.is_const ? "const " : "") +
      (element.c_name.empty() ? fmt::format("rt::{}", element.name) : std::string(element.c_name));
  if (!parameter.layout) return fmt::format("rt::Pointer<{}>", pointee);
  const std::string tensor =
      fmt::format("rt::Tensor<{}, {}>", pointee, parameter.layout->sizes.size());
  return parameter.is_optional ? fmt::format("const std::optional<{}>&", tensor)
                               : fmt::format("const {}&", tensor);
}

class CppWriter {
 public:
  CppWriter(const Library& library, const Interface& entry, emit::CodeWriter& out)
      : library_(library), entry_(entry), out_(out) {}

  void write() {
    out_.blank();
    out_.append(emit::block_comment(entry_.documentation()));
    const std::string device = fmt::format("rt::{}_rt_device_of(stream)", library_.name);
    open_checked("void " + entry_.name, "void* stream", device);
    write_call("", {"stream"});
    out_.close();
    if (!entry_.program.is_function) return;

    out_.blank();
    out_.line("/** Fixes that call for the stream's device, and runs nothing. */");
    open_checked(fmt::format("rt::Bound {}_bind", entry_.program.name), "void* stream", device);
    out_.line("::{}_rt_handle* handle = nullptr;", library_.name);
    write_call("_bind", {"stream"}, {"&handle"});
    out_.line("return {{handle, device}};");
    out_.close();

    out_.blank();
    out_.line(
        "/** Gives it other arguments, for the runs to come. On failure it keeps the old. */");
    open_checked(fmt::format("void {}_rebind", entry_.program.name), "rt::Bound& bound",
                 "bound.device()");
    write_call("_rebind", {"bound.get()"});
    out_.close();

    write_sizer("_workspace", "these sizes");
    write_sizer("_workspace_max", "all sizes up to these");
  }

 private:
  static std::string declaration(const Slot& slot) {
    return cpp_type(*slot.parameter) + " " + slot.name;
  }

  [[nodiscard]] std::string number(const Slot& slot) const {
    const DataType& type = *slot.parameter->type.element;
    if (!type.is_integer()) return slot.name;
    return fmt::format("{}.checked({})", slot.name,
                       emit::string_literal(fmt::format("{}: invalid argument: {} does not fit {}",
                                                        entry_.symbol, slot.name, type.name)));
  }

  void open_checked(const std::string& head, const std::string& first, const std::string& device) {
    Strings parameters = concatenate({{first}, entry_.each_given(declaration)});
    if (entry_.program.is_function) parameters.emplace_back("rt::Workspace workspace = {}");
    out_.open("inline {}({})", head, join(parameters, ", "));
    if (!entry_.program.is_function) return;
    const Strings views = entry_.each(Slot::Kind::tensor, [](const Slot& slot) {
      return slot.parameter->is_optional ? fmt::format("{0} ? {0}->view() : rt::View()", slot.name)
                                         : slot.name + ".view()";
    });
    const Strings dimensions = entry_.each(
        Slot::Kind::dimension, [&](const Slot& slot) { return slot.reading ? "0" : number(slot); });
    const Strings scalars =
        entry_.each(Slot::Kind::scalar, [&](const Slot& slot) { return ", " + number(slot); });
    out_.line("std::array<rt::View, {}> tensors{{{}}};", views.size(), join(views, ", "));
    out_.line("std::array<int64_t, {}> dimensions{{{}}};", dimensions.size(),
              join(dimensions, ", "));
    out_.line("const int device = {};", device);
    out_.line("rt::check(rt::{}(device, tensors.data(), dimensions.data(){}));", entry_.checker,
              join(scalars, ""));
  }

  void write_call(std::string_view suffix, const Strings& before, const Strings& after = {}) {
    Strings arguments = entry_.each([&](const Slot& slot) {
      if (slot.kind == Slot::Kind::scalar) return number(slot);
      if (slot.kind == Slot::Kind::dimension) return fmt::format("dimensions[{}]", slot.index);
      if (!entry_.program.is_function || slot.kind == Slot::Kind::model)
        return slot.name + ".get()";
      return fmt::format("static_cast<{}>(tensors[{}].data)", slot.parameter->type.c_name(),
                         slot.index);
    });
    if (entry_.program.is_function) arguments.emplace_back("workspace.data, workspace.bytes");
    out_.line("rt::check(::{}{}({}));", entry_.symbol, suffix,
              join(concatenate({before, arguments, after}), ", "));
  }

  void write_sizer(std::string_view suffix, std::string_view sizes) {
    const Strings arguments =
        entry_.each(Slot::Kind::dimension, [&](const Slot& slot) { return number(slot) + ", "; });
    out_.blank();
    out_.line("/** The bytes of workspace that are enough for {}. */", sizes);
    out_.open("inline std::size_t {}{}({})", entry_.program.name, suffix,
              join(entry_.each(Slot::Kind::dimension, declaration), ", "));
    out_.line("std::size_t bytes = 0;");
    out_.line("rt::check(::{}{}({}&bytes));", entry_.symbol, suffix, join(arguments, ""));
    out_.line("return bytes;");
    out_.close();
  }

  const Library& library_;
  const Interface& entry_;
  emit::CodeWriter& out_;
};

}  // namespace

emit::FileSet emit_cpp(const Library& library) {
  const Strings elements = map_to_strings(opaque_elements(), [](const DataType* type) {
    return fmt::format("struct {} {{ uint{}_t bits; }};\n", type->name, 8 * type->bytes);
  });
  emit::CodeWriter out;
  out.append(emit::block_comment(library.banner));
  out.line("/* {0}.h for C++17, with types that are checked. A failure throws rt::Error. */",
           library.name);
  out.line("#ifndef PRECAST_{0}_HPP\n#define PRECAST_{0}_HPP\n\n#include \"{0}.h\"", library.name);
  out.append(cpp_includes);
  out.line("\nnamespace {} {{\nnamespace rt {{\n", cpp_names({library.name})[0]);
  out.append(
      replace_all(support_file("cpp/support.hpp.in", library), "@elements@", join(elements, "")));
  if (library.has_functions()) out.append(support_file("cpp/bound.hpp.in", library));
  if (!library.models.empty()) {
    out.line("\n/** An open model. Destroy the bound calls that use it first. */");
    out.line(
        "template <typename Weights>\nusing Model = std::unique_ptr<Weights, void (*)(Weights*)>;");
  }
  out.line("\n{}\n}}  // namespace rt", checker_declarations(library, "View"));
  for (const Model& model : library.models)
    out.append(replace_all(support_file("cpp/model.hpp.in", library), "@model@", model.name));
  for (const Interface& entry : interfaces_of(library, cpp_names))
    CppWriter(library, entry, out).write();
  out.line("\n}}\n\n#endif");
  return {{fmt::format("include/{}.hpp", library.name), out.text()}};
}

}  // namespace precast::bindings

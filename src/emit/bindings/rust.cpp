#include "emit/bindings/bindings.hpp"
#include "emit/bindings/interface.hpp"
#include "emit/bindings/support.hpp"

namespace precast::bindings {
namespace {

constexpr std::string_view crate_opening = R"(
//! GPU kernels. A call checks its arguments, enqueues its work and returns.
//!
//! # Safety
//! That work outlasts the call, and no borrow can say so. So every call is `unsafe`: the stream must
//! be alive, and each pointer must lead to device memory that is as large as the call takes it to
//! be, and that lasts until the work is done.
#![allow(non_snake_case, clippy::missing_safety_doc, clippy::too_many_arguments)]

// A library uses only part of these.
#[allow(dead_code)]
pub mod rt;
#[allow(dead_code)]
mod sys;
)";

Strings rust_names(const Strings& names) {
  return names_avoiding(
      names,
      "_ Self abstract as async await become box break const continue crate do dyn else enum "
      "extern "
      "false final fn for gen if impl in let loop macro match mod move mut override priv pub ref "
      "return self static struct super trait true try type typeof unsafe unsized use virtual where "
      "while yield Err None Ok Some "
      // The names that the crate itself uses.
      "bound bytes core device dimensions handle std stream tensors workspace");
}

std::string rust_element(const DataType& type) {
  if (type.kind == DataType::Kind::boolean) return "bool";
  if (type.is_integer()) return std::string(type.name);
  if (!type.c_name.empty()) return fmt::format("f{}", 8 * type.bytes);
  return fmt::format("rt::{}{}", to_upper(type.name.substr(0, 1)), type.name.substr(1));
}

// The type that the C function takes.
std::string rust_raw_type(const ValueType& type) {
  if (type.is_pointer) return (type.is_const ? "*const " : "*mut ") + rust_element(*type.element);
  return type.element->c_name.empty() ? "f32" : rust_element(*type.element);
}

std::string rust_raw_declaration(const Slot& slot) {
  return slot.name + ": " +
         (slot.kind == Slot::Kind::model ? "*mut c_void" : rust_raw_type(slot.parameter->type));
}

std::string rust_declaration(const Slot& slot) {
  const Parameter& parameter = *slot.parameter;
  std::string type = rust_raw_type(parameter.type);
  if (parameter.layout)
    type = fmt::format("rt::Tensor<{}, {}>", type, parameter.layout->sizes.size());
  return slot.name + ": " + (parameter.is_optional ? "Option<" + type + ">" : type);
}

void declare_in_rust(const Interface& entry, emit::CodeWriter& out) {
  const auto declare = [&](const std::string& symbol, std::initializer_list<Strings> parameters) {
    out.line("    pub(crate) fn {}({}) -> c_int;", symbol, join(concatenate(parameters), ", "));
  };
  Strings all = entry.each(rust_raw_declaration);
  if (entry.program.is_function) all.emplace_back("workspace: *mut c_void, bytes: usize");
  declare(entry.symbol, {{"stream: *mut c_void"}, all});
  if (!entry.program.is_function) return;
  declare(entry.symbol + "_bind", {{"stream: *mut c_void"}, all, {"handle: *mut *mut c_void"}});
  declare(entry.symbol + "_rebind", {{"handle: *mut c_void"}, all});
  for (const char* suffix : {"_workspace", "_workspace_max"}) {
    declare(entry.symbol + suffix,
            {entry.each(Slot::Kind::dimension, rust_raw_declaration), {"bytes: *mut usize"}});
  }
  declare(entry.checker, {{"device: c_int, tensors: *mut rt::View, dimensions: *mut i64"},
                          entry.each(Slot::Kind::scalar, rust_raw_declaration)});
}

std::string rust_declarations(const Library& library, const std::vector<Interface>& entries) {
  emit::CodeWriter out;
  out.line("//! The C interface.\n\nuse std::os::raw::{{c_char, c_int, c_void}};\n");
  out.line("#[allow(unused_imports)]\nuse crate::rt;\n\nextern \"C\" {{");
  out.line("    pub(crate) fn {}_load(stream: *mut c_void) -> c_int;", library.name);
  out.line("    pub(crate) fn {}_last_error() -> *const c_char;", library.name);
  if (library.has_functions()) {
    out.line("    pub(crate) fn {}_rt_device_of(stream: *mut c_void) -> c_int;", library.name);
    out.line("    pub(crate) fn {}_rt_run(handle: *mut c_void, stream: *mut c_void) -> c_int;",
             library.name);
    out.line("    pub(crate) fn {}_rt_destroy(handle: *mut c_void);", library.name);
  }
  for (const Model& model : library.models) {
    out.line(
        "    pub(crate) fn {}_{}_open(stream: *mut c_void, weights: *const c_char, model: *mut "
        "*mut c_void) -> c_int;",
        library.name, model.name);
    out.line("    pub(crate) fn {}_{}_close(model: *mut c_void);", library.name, model.name);
  }
  for (const Interface& entry : entries) declare_in_rust(entry, out);
  out.line("}}");
  return out.text();
}

class RustWriter {
 public:
  RustWriter(const Library& library, const Interface& entry, emit::CodeWriter& out)
      : library_(library), entry_(entry), out_(out) {}

  void write() {
    out_.blank();
    out_.append(line_comment("///", entry_.documentation()));
    const std::string device = fmt::format("sys::{}_rt_device_of(stream.0)", library_.name);
    open_checked(entry_.name, "stream: rt::Stream", "()", device);
    out_.line("    {}\n}}", call("", "stream.0"));
    if (!entry_.program.is_function) return;

    out_.line("\n/// Fixes that call for the stream's device, and runs nothing.");
    open_checked(entry_.program.name + "_bind", "stream: rt::Stream", "rt::Bound", device);
    out_.line("    let mut handle = std::ptr::null_mut();");
    out_.line("    {}?;", call("_bind", "stream.0", {"&mut handle"}));
    out_.line("    Ok(rt::Bound {{ handle, device }})\n}}");

    out_.line("\n/// Gives it other arguments, for the runs to come. On failure it keeps the old.");
    open_checked(entry_.program.name + "_rebind", "bound: &mut rt::Bound", "()", "bound.device");
    out_.line("    {}\n}}", call("_rebind", "bound.handle"));

    write_sizer("_workspace", "these sizes");
    write_sizer("_workspace_max", "all sizes up to these");
  }

 private:
  static std::string then_name(const Slot& slot) { return ", " + slot.name; }

  void open_checked(const std::string& name, const std::string& first, std::string_view result,
                    const std::string& device) {
    const auto declaration = [&](const Slot& slot) {
      return slot.kind == Slot::Kind::model
                 ? fmt::format("{}: &{}_model", slot.name, model_of(library_, slot))
                 : rust_declaration(slot);
    };
    Strings parameters = concatenate({{first}, entry_.each_given(declaration)});
    if (entry_.program.is_function) parameters.emplace_back("workspace: rt::Workspace");
    out_.line("#[inline]\npub unsafe fn {}({}) -> Result<{}, rt::Error> {{", name,
              join(parameters, ", "), result);
    if (!entry_.program.is_function) return;
    const Strings views = entry_.each(Slot::Kind::tensor, [](const Slot& slot) {
      return slot.name + (slot.parameter->is_optional
                              ? ".as_ref().map_or(rt::View::ABSENT, |tensor| tensor.view())"
                              : ".view()");
    });
    const Strings dimensions = entry_.each(
        Slot::Kind::dimension, [](const Slot& slot) { return slot.reading ? "0" : slot.name; });
    out_.line("    let mut tensors = [{}];", join(views, ", "));
    out_.line("    let mut dimensions = [{}];", join(dimensions, ", "));
    out_.line("    let device = {};", device);
    out_.line("    rt::check(sys::{}(device, tensors.as_mut_ptr(), dimensions.as_mut_ptr(){}))?;",
              entry_.checker, join(entry_.each(Slot::Kind::scalar, then_name), ""));
  }

  [[nodiscard]] std::string call(std::string_view suffix, const std::string& first,
                                 const Strings& after = {}) const {
    Strings arguments = entry_.each([](const Slot& slot) {
      const Parameter& parameter = *slot.parameter;
      if (slot.kind == Slot::Kind::dimension) return fmt::format("dimensions[{}]", slot.index);
      if (slot.kind == Slot::Kind::model) return slot.name + ".0";
      if (parameter.layout) return fmt::format("tensors[{}].data.cast()", slot.index);
      if (!parameter.is_optional) return slot.name;
      return fmt::format("{}.unwrap_or(std::ptr::{}())", slot.name,
                         parameter.type.is_const ? "null" : "null_mut");
    });
    if (entry_.program.is_function) arguments.emplace_back("workspace.data, workspace.bytes");
    return fmt::format("rt::check(sys::{}{}({}))", entry_.symbol, suffix,
                       join(concatenate({{first}, arguments, after}), ", "));
  }

  void write_sizer(std::string_view suffix, std::string_view sizes) {
    const Strings arguments =
        entry_.each(Slot::Kind::dimension, [](const Slot& slot) { return slot.name + ", "; });
    out_.line("\n/// The bytes of workspace that are enough for {}.", sizes);
    out_.line("pub fn {}{}({}) -> Result<usize, rt::Error> {{", entry_.program.name, suffix,
              join(entry_.each(Slot::Kind::dimension, rust_declaration), ", "));
    out_.line("    let mut bytes = 0;");
    out_.line("    rt::check(unsafe {{ sys::{}{}({}&mut bytes) }})?;", entry_.symbol, suffix,
              join(arguments, ""));
    out_.line("    Ok(bytes)\n}}");
  }

  const Library& library_;
  const Interface& entry_;
  emit::CodeWriter& out_;
};

}  // namespace

emit::FileSet emit_rust(const Library& library) {
  const std::vector<Interface> entries = interfaces_of(library, rust_names);
  emit::CodeWriter root;
  root.append(crate_opening);
  for (const Model& model : library.models) {
    root.append(replace_all(support_file("rust/model.rs.in", library), "@model@", model.name));
    for (const auto& [name, size] : model.sizes)
      root.line("pub const {}: i64 = {};", to_upper(model.name + "_" + name), size);
  }
  for (const Interface& entry : entries) RustWriter(library, entry, root).write();

  const Strings elements = map_to_strings(opaque_elements(), [](const DataType* type) {
    return fmt::format("{}(u{})", replace_all(rust_element(*type), "rt::", ""), 8 * type->bytes);
  });
  std::string support =
      replace_all(support_file("rust/rt.rs.in", library), "@elements@", join(elements, ", "));
  if (library.has_functions()) support += support_file("rust/bound.rs.in", library);

  const std::string banner = line_comment("//", library.banner);
  return {{"rust/Cargo.toml", line_comment("#", library.banner) +
                                  replace_all(support_file("rust/Cargo.toml.in", library),
                                              "@crate@", rust_names({library.name})[0])},
          {"rust/build.rs", banner + support_file("rust/build.rs.in", library)},
          {"rust/src/lib.rs", banner + root.text()},
          {"rust/src/rt.rs", banner + support},
          {"rust/src/sys.rs", banner + rust_declarations(library, entries)}};
}

}  // namespace precast::bindings

#include "emit/c/header.hpp"

#include "emit/c/code.hpp"

namespace precast::emit {
namespace {

// @lib@ is the library's name, and @LIB@ that name in capitals.
constexpr std::string_view opening = R"header(/*
 * @lib@: GPU kernels behind a C interface.
 *
 * `stream` is a CUstream, cudaStream_t or hipStream_t, and decides the device. Other pointers are
 * to device memory. A call enqueues its work and returns: it never synchronises, throws or exits.
 * Any thread may make it, also during a graph capture. An empty grid is a success.
 */
#ifndef PRECAST_@lib@_H
#define PRECAST_@lib@_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** What a call returns. 1 to 999 are the driver's codes. From 1000 on, nothing was enqueued. */
enum @lib@_rt_status {
  @LIB@_RT_SUCCESS = 0,
  @LIB@_RT_NO_DRIVER = 1000,        /**< No usable GPU driver is installed. */
  @LIB@_RT_NO_CODE = 1001,          /**< No code that the stream's device can load. */
  @LIB@_RT_NO_VARIANT = 1002,       /**< No variant accepts these arguments. */
  @LIB@_RT_INVALID_ARGUMENT = 1003, /**< Overflow, a negative size, a grid past the limits... */
  @LIB@_RT_DISABLED = 1004          /**< The entry point is switched off. */
};

/** Loads every kernel for the stream's device now. Otherwise each is loaded at its first use. */
int @lib@_load(void* stream);

/** The manifest's `abi_version`, as the library has it. Compare it with @LIB@_RT_ABI_VERSION. */
int @lib@_abi_version(void);
#define @LIB@_RT_ABI_VERSION @abi@

/** A short name for a status. Never NULL. */
const char* @lib@_error_string(int status);

/**
 * The entry point, values and cause of this thread's last failed call, or "". The text is valid
 * until the thread's next call into this library.
 */
const char* @lib@_last_error(void);

/*
 * In the functions below, `entry` is the name of an entry point. NULL or "all" means every one.
 */

/** Switches entry points on or off, whatever PRECAST_DISABLE says. 1003 if the name is unknown. */
int @lib@_rt_set_enabled(const char* entry, bool enabled);

/** How often a fallback ran instead of returning `status` (0 for any). -1 for an unknown name. */
int64_t @lib@_rt_fallback_count(const char* entry, int status);

/** How often a hint did not hold, so that a general variant ran. -1 for an unknown name. */
int64_t @lib@_rt_hint_miss_count(const char* entry);

/** The hint that last did not hold, such as "aligned(x, 16)", or NULL. */
const char* @lib@_rt_last_missed_hint(const char* entry);

/** Frees all kernels and memory pools, as before a dlclose. No call may be running or under way. */
void @lib@_rt_unload(void);
)header";

constexpr std::string_view handles = R"header(
/*
 * A function's temporaries lie in `workspace`, which is 256-byte aligned and at least as large as
 * its `_workspace` or `_workspace_max` says. Calls on one stream can share it. If it is NULL, the
 * library takes stream-ordered memory itself.
 */

/** A call with its arguments fixed, as a graph. It is for one device, and one thread at a time. */
typedef struct @lib@_rt_handle @lib@_rt_handle;

/** Enqueues the bound call, on any stream of the handle's device. */
int @lib@_rt_run(@lib@_rt_handle* handle, void* stream);

/** Frees a handle, or does nothing for NULL. If it has its own workspace, this waits for its runs. */
void @lib@_rt_destroy(@lib@_rt_handle* handle);
)header";

constexpr std::string_view weight_declarations = R"header(
/** What opening a model returns if its weights cannot be read, or do not fit it. */
#define @LIB@_RT_BAD_WEIGHTS 1005

/** A dense row-major tensor on the device, under the name that a checkpoint has for it. */
typedef struct {
  const char* name;
  const void* data;
  const char* type; /**< As safetensors spells it, such as "BF16". */
  const int64_t* shape;
  size_t rank;
} @lib@_rt_weight;
)header";

constexpr std::string_view model_functions = R"header(
/** A model's weights on one device. Its methods never write to it, so threads may share it. */
typedef struct @model@ @model@;

/**
 * Loads a checkpoint onto the stream's device, and waits for the stream. `weights` is a
 * .safetensors file, a sharded index, or a folder with one. On failure `*model` is NULL.
 */
int @model@_open(void* stream, const char* weights, @model@** model);

/** The same from tensors that have the model's types. It copies them, so they can then be freed. */
int @model@_open_from_device(void* stream, const @lib@_rt_weight* weights, size_t count, @model@** model);

/** Frees a model, or does nothing for NULL. Destroy the bound calls that use it first. */
void @model@_close(@model@* model);
)header";

constexpr std::string_view closing = R"(
#ifdef __cplusplus
}
#endif

#endif
)";

std::string describe_parameter(const Parameter& parameter) {
  if (!parameter.note.empty()) return parameter.note + (parameter.is_optional ? ", or NULL" : "");
  std::string text = parameter.type.name();
  if (!parameter.choices.empty()) {
    constexpr size_t most_listed = 32;
    if (parameter.choices.size() > most_listed) {
      return fmt::format("one of {} values from {} to {}", parameter.choices.size(),
                         parameter.choices.front(), parameter.choices.back());
    }
    return fmt::format("one of {}", fmt::join(parameter.choices, ", "));
  }
  if (!parameter.type.is_pointer && parameter.type.element->c_name.empty())
    text += ", rounded from float";
  if (parameter.is_optional) text += ", or NULL";
  if (parameter.hint == Hint::one) text += "; fastest at 1";
  if (parameter.hint == Hint::multiple_of_16) {
    text +=
        parameter.type.is_pointer ? "; fastest if 16-byte aligned" : "; fastest at multiples of 16";
  }
  return text;
}

void write_description(const Program& program, const Strings& names, CodeWriter& out) {
  Strings comment = program.description;
  if (!names.empty()) comment.emplace_back();
  for (size_t i = 0; i < names.size(); ++i) {
    comment.push_back(
        fmt::format("@param {} {}", names[i], describe_parameter(program.parameters[i])));
  }
  out.blank();
  out.append(block_comment(comment));
}

void declare_callback(const Library& library, Program callback, CodeWriter& out) {
  const Strings names = c_parameter_names(callback.parameters, {});
  callback.description.insert(
      callback.description.end(),
      {"It enqueues its work on `stream`, which may be capturing a graph, and returns 0 or a code",
       "from 1 to 999."});
  write_description(callback, names, out);
  out.line("typedef int (*{}_rt_{}_callback)(void* user, {});", library.name, callback.name,
           prototype_of(callback, names).declarations);
  out.line("/** Until it is set, a call that needs it returns 1003. NULL clears it. */");
  out.line("int {0}_rt_set_{1}_callback({0}_rt_{1}_callback callback, void* user);", library.name,
           callback.name);
}

void declare_function_helpers(const Library& library, const Program& program, const Strings& names,
                              CodeWriter& out) {
  const std::string symbol = library.symbol(program);
  const std::string dimensions = dimension_declarations(program, names);
  const Prototype prototype = prototype_of(program, names);
  out.blank();
  out.line(
      "/** The workspace that is enough for these sizes, on any device. It needs no driver. */");
  out.line("int {}_workspace({}size_t* bytes);", symbol, dimensions);
  out.line("/** The same for all sizes up to these. */");
  out.line("int {}_workspace_max({}size_t* bytes);", symbol, dimensions);
  out.blank();
  out.line(
      "/** Fixes a call for the stream's device, and runs nothing. On failure `*handle` is NULL. "
      "*/");
  out.line("int {}_bind({}, {}_rt_handle** handle);", symbol, prototype.declarations, library.name);
  out.line(
      "/** Gives a handle other arguments, for the runs to come. On failure it keeps the old. */");
  out.line("int {}_rebind({}_rt_handle* handle, {});", symbol, library.name,
           prototype.declarations_without_stream);
}

void declare_entry_point(const Library& library, const Program& program, CodeWriter& out) {
  const Strings ours =
      program.is_function ? Strings{"workspace", "workspace_bytes", "bytes", "handle"} : Strings{};
  const Strings names = c_parameter_names(program.c_parameters(), ours);
  const std::string list = prototype_of(program, names).declarations;
  const std::string symbol = library.symbol(program);

  write_description(program, names, out);
  out.line("int {}({});", symbol, list);
  out.blank();
  out.line("/** What that call would return. It loads the call's kernels, and runs nothing. */");
  out.line("int {}_supported({});", symbol, list);
  out.blank();
  out.line(
      "/** Runs `fallback` where the call would return 1000, 1001, 1002 or 1004. NULL clears it. "
      "*/");
  out.line("typedef int (*{}_rt_{}_fn)(void* user, {});", library.name, program.name, list);
  out.line("int {}_set_fallback({}_rt_{}_fn fallback, void* user);", symbol, library.name,
           program.name);
  if (program.is_function) declare_function_helpers(library, program, names, out);
}

}  // namespace

std::string emit_header(const Library& library) {
  std::string head = replace_all(std::string(opening), "@lib@", library.name);
  head = replace_all(head, "@LIB@", to_upper(library.name));
  CodeWriter out;
  out.append(block_comment(library.banner));
  out.append(replace_all(head, "@abi@", std::to_string(library.abi_version)));
  if (library.has_functions()) out.append(replace_all(std::string(handles), "@lib@", library.name));
  std::string models(library.models.empty() ? "" : weight_declarations);
  for (const Model& model : library.models) {
    models += replace_all(std::string(model_functions), "@model@", "@lib@_" + model.name);
    if (!model.sizes.empty()) models += "\n/** The sizes of its logits and of its cache. */\n";
    for (const auto& [name, size] : model.sizes)
      models += fmt::format("#define @LIB@_{} {}\n", to_upper(model.name + "_" + name), size);
  }
  out.append(
      replace_all(replace_all(models, "@lib@", library.name), "@LIB@", to_upper(library.name)));
  for (const Program& callback : library.callbacks) declare_callback(library, callback, out);
  for (const Program& program : library.programs) {
    if (!program.is_internal()) declare_entry_point(library, program, out);
  }
  out.append(closing);
  return out.text();
}

}  // namespace precast::emit

#include "emit/c/entry_point.hpp"

#include "emit/c/dispatch.hpp"
#include "emit/c/function_helpers.hpp"
#include "emit/c/host_arrays.hpp"
#include "emit/c/models.hpp"
#include "emit/c/steps.hpp"

namespace precast::emit {
namespace {

std::string_view kind_of(const ValueType& type) {
  if (type.is_pointer) return "RT_POINTER";
  if (type.element->kind == DataType::Kind::floating) return "RT_FLOAT";
  return type.element->kind == DataType::Kind::signed_integer ? "RT_SIGNED" : "RT_UNSIGNED";
}

}  // namespace

EntryPointWriter::EntryPointWriter(const Library& library, size_t index)
    : library_(library),
      program_(library.programs[index]),
      index_(index),
      prefix_(fmt::format("rt_entry{}_{}", index, program_.name)) {}

void EntryPointWriter::write_declarations(CodeWriter& out) const {
  out.blank();
  out.open("typedef struct");
  out.line("void* stream;");
  for (const Parameter& parameter : program_.parameters) {
    out.line("{} {};", parameter.type.c_name(), member_name(parameter));
  }
  out.close(fmt::format(" {}_arguments;", prefix_));
  if (program_.parameters.empty()) return;
  out.open("static const RtParameter {}_parameters[] =", prefix_);
  for (const Parameter& parameter : program_.parameters) {
    out.line("{{{}, {}, sizeof({}), offsetof({}_arguments, {})}},", string_literal(parameter.name),
             kind_of(parameter.type), parameter.type.c_name(), prefix_, member_name(parameter));
  }
  out.close(";");
}

std::string EntryPointWriter::table_row() const {
  uint32_t targets = 0;
  for (size_t i = 0; i < library_.targets.size(); ++i) {
    if (program_.variants.contains(library_.targets[i])) targets |= 1U << i;
  }
  return fmt::format("{{{}, {}, {}, {:#x}U & RT_TARGETS}},",
                     string_literal(library_.symbol(program_)),
                     program_.parameters.empty() ? "NULL" : prefix_ + "_parameters",
                     program_.parameters.size(), targets);
}

void EntryPointWriter::write_functions(const KernelTable& kernels, CodeWriter& out) const {
  out.append(emit_dispatch(program_, prefix_, kernels));

  out.blank();
  out.open("RT_HOT int {0}_dispatch(RtCall* call, const {0}_arguments* args)", prefix_);
  out.line("(void)args;");
  for (size_t i = 0; i < library_.targets.size(); ++i) {
    if (!program_.variants.contains(library_.targets[i])) continue;
    out.line("if (rt_is_on_target(call, {0}, RT_TARGETS)) return {1}_on_{2}(call, args);", i,
             prefix_, library_.targets[i]->name);
  }
  out.line("return rt_no_variant(call);");
  out.close();

  out.blank();
  out.open("static int {0}_call(RtCall* call, const {0}_arguments* args)", prefix_);
  out.line("RT_TRY(rt_begin(call, {}, args));", index_);
  if (program_.is_method()) write_model_check(program_, out);
  write_domain_checks(program_, program_.domain, out);
  write_host_array_checks(program_, out);
  out.open("while (true)");
  out.line("const int status = {}_dispatch(call, args);", prefix_);
  out.line("if (!RT_UNLIKELY(status == RT_NO_CODE) || !rt_take_next_target(call)) return status;");
  out.close();
  out.close();
  write_host_array_reader(program_, prefix_, out);
  if (program_.is_internal()) return write_preparing_function(program_, prefix_, out);
  write_interface(out);
  if (program_.is_function) write_function_helpers(library_, index_, prefix_, out);
}

void EntryPointWriter::write_interface(CodeWriter& out) const {
  const Strings members = map_to_strings(program_.parameters, member_name);
  const Prototype prototype = prototype_of(program_, members);
  const std::string symbol = library_.symbol(program_);
  const std::string fallback_type = fmt::format("{}_rt_{}_fn", library_.name, program_.name);
  const auto open_function = [&](std::string_view suffix, std::string_view start) {
    out.blank();
    out.open("RT_EXPORT int {}{}({})", symbol, suffix, prototype.declarations);
    write_arguments(program_, prefix_, "stream", out);
    out.line("RtCall call;");
    out.line("{}(&call, stream);", start);
    if (program_.is_function) out.line("call.lent = rt_lent(workspace, workspace_bytes);");
  };

  open_function("", "rt_start");
  out.line("RtFallback fallback = {{NULL, NULL}};");
  out.line("const int status = rt_finish(&call, {}_call(&call, &args), &fallback);", prefix_);
  out.line("if (fallback.function == NULL) return status;");
  out.line("return (({})fallback.function)(fallback.user, {});", fallback_type, prototype.names);
  out.close();

  open_function("_supported", "rt_start_query");
  out.line("return rt_finish_query(&call, {}_call(&call, &args));", prefix_);
  out.close();

  out.blank();
  out.open("RT_EXPORT int {}_set_fallback({} fallback, void* user)", symbol, fallback_type);
  out.line("return rt_set_fallback(&rt_states[{}], (RtAnyFunction)fallback, user);", index_);
  out.close();
}

}  // namespace precast::emit

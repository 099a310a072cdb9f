#include "emit/c/callees.hpp"

#include "emit/c/steps.hpp"

namespace precast::emit {
namespace {

// One step for each callee, by the name of its function.
std::map<std::string, const Call*> callees_of(const Library& library) {
  std::map<std::string, const Call*> callees;
  for (const Program& program : library.programs) {
    for (const auto& [target, variants] : program.variants) {
      for (const Variant& variant : variants) {
        for (const Call* call : calls_of(variant)) callees[callee_function(*call)] = call;
      }
    }
  }
  return callees;
}

// Returns the arguments of the callee, from the stream on.
std::string read_operands(const Call& callee, CodeWriter& out) {
  std::string passed = "call->stream";
  out.line("(void)operands;");
  for (size_t i = 0; i < callee.arguments.size(); ++i) {
    const ValueType& type = callee.arguments[i].type;
    out.line("{} operand{} = 0;", storage_type(type), i);
    out.line("memcpy(&operand{0}, operands[{0}], sizeof operand{0});", i);
    passed +=
        fmt::format(", ({}){}operand{}", type.c_name(), type.is_pointer ? "(uintptr_t)" : "", i);
  }
  return passed;
}

void write_callee(const Library& library, const Call& callee, CodeWriter& out) {
  out.blank();
  out.open("static int {}(RtCall* call, void** operands, bool is_query)", callee_function(callee));
  const std::string passed = read_operands(callee, out);
  if (callee.is_callback) {
    const std::string subject = string_literal("the callback " + callee.callee);
    out.line("const RtFallback callback = rt_get_fallback(&rt_state_of_{});", callee.callee);
    out.line("RT_TRY(rt_prepare_callback(call, callback, {}, is_query));", subject);
    out.line("if (is_query) return RT_OK;");
    out.line("const int status = (({}_rt_{}_callback)callback.function)(callback.user, {});",
             library.name, callee.callee, passed);
    out.line("return rt_check_driver(call, {}, status);", subject);
  } else {
    const std::string symbol = library.name + "_" + callee.callee;
    out.line("const int status = (is_query ? {0}_supported : {0})({1});", symbol, passed);
    out.line("return rt_check_callee(call, {}, status, is_query);", string_literal(symbol));
  }
  out.close();
}

}  // namespace

std::string callee_function(const Call& call) {
  return (call.is_callback ? "rt_run_callback_" : "rt_run_entry_") + call.callee;
}

bool has_callees(const Library& library) { return !callees_of(library).empty(); }

void write_callees(const Library& library, CodeWriter& out) {
  for (const Program& callback : library.callbacks) {
    out.blank();
    out.line("static RtEntryState rt_state_of_{};", callback.name);
    out.open("RT_EXPORT int {0}_rt_set_{1}_callback({0}_rt_{1}_callback callback, void* user)",
             library.name, callback.name);
    out.line("return rt_set_fallback(&rt_state_of_{}, (RtAnyFunction)callback, user);",
             callback.name);
    out.close();
  }
  for (const auto& [name, callee] : callees_of(library)) write_callee(library, *callee, out);
}

}  // namespace precast::emit

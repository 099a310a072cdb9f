#include "emit/c/host_arrays.hpp"

#include "emit/c/steps.hpp"
#include "expr/reasoning.hpp"

namespace precast::emit {
namespace {

void write_readings(const Program& program, const Parameter& array, const Expr& length,
                    CodeWriter& out) {
  expr::CodeNames names = code_names(program);
  names.fault = "&fault";
  const DataType& element = *array.type.element;
  out.open("/* {} */", comment_text(array.name));
  out.line("const RtHostArray array = rt_read_host_array(args->{}, {}, {}, {}, {});",
           member_name(array), expr::to_code(length, names),
           expr::integer_code(expr::range_under(length, program.domain).high), element.bytes,
           element.kind == DataType::Kind::signed_integer);
  out.line("(void)array;");
  for (const Parameter& parameter : program.parameters) {
    if (!parameter.reading || parameter.reading->array != array.name) continue;
    const std::string& kind = parameter.reading->kind;
    out.line(
        "args->{} = ({}){};", member_name(parameter), parameter.type.c_name(),
        is_identifier(kind) ? "array." + kind : fmt::format("rt_host_element(&array, {})", kind));
  }
  out.close();
}

}  // namespace

void write_host_array_reader(const Program& program, const std::string& prefix, CodeWriter& out) {
  if (!program.has_host_arrays()) return;
  out.blank();
  out.open("static void {0}_read_arrays({0}_arguments* args)", prefix);
  out.line("RtFault fault = RT_FAULT_NONE; /* the call's checks report it */");
  out.line("(void)fault;");
  for (const Parameter& parameter : program.parameters) {
    if (parameter.host_length) write_readings(program, parameter, *parameter.host_length, out);
  }
  out.close();
}

void write_host_array_checks(const Program& program, CodeWriter& out) {
  for (const Parameter& parameter : program.parameters) {
    if (!parameter.host_length || parameter.is_optional) continue;
    out.line("RT_TRY(rt_check_host_array(call, args->{}, {}, {}));", member_name(parameter),
             expr::to_code(*parameter.host_length, code_names(program)),
             string_literal(parameter.name));
  }
}

}  // namespace precast::emit

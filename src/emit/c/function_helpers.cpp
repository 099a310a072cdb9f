#include "emit/c/function_helpers.hpp"

#include "emit/c/formula_table.hpp"
#include "emit/c/steps.hpp"
#include "program/checks.hpp"
#include "program/workspace.hpp"

namespace precast::emit {
namespace {

bool is_long_need(const WorkspaceNeed& need) {
  return need.temporaries.size() > most_values_written_out ||
         std::any_of(need.cases.begin(), need.cases.end(),
                     [](const Exprs& each) { return each.size() > most_values_written_out; });
}

class HelperWriter {
 public:
  HelperWriter(const Library& library, size_t index, const std::string& prefix, CodeWriter& out)
      : library_(library),
        program_(library.programs[index]),
        index_(index),
        prefix_(prefix),
        out_(out),
        members_(map_to_strings(program_.parameters, member_name)) {}

  void write() {
    write_sizer("_workspace", Sizes::exactly);
    write_sizer("_workspace_max", Sizes::up_to);
    write_binders();
  }

 private:
  void write_needs(const std::vector<WorkspaceNeed>& needs) {
    out_.line("int64_t workspace_bytes = 0;");
    const expr::CodeNames names = code_names(program_);
    for (const WorkspaceNeed& need : needs) {
      const Strings cases = map_to_strings(
          need.cases, [&](const Exprs& c) { return expr::to_code(expr::all_of(c), names); });
      out_.open("if (rt_int({}) != 0)", join(cases, " || "));
      write_layout(need.temporaries, names, out_);
      out_.close();
    }
    out_.line("return rt_give_size(call, workspace_bytes, bytes);");
  }

  void write_needs_as_table(const std::vector<WorkspaceNeed>& needs) {
    FormulaTable formulas(program_);
    FormulaTable::Slot most = formulas.constant(0);
    for (const WorkspaceNeed& need : needs) {
      FormulaTable::Slot applies = formulas.constant(0);
      for (const Exprs& each : need.cases)
        applies = formulas.either(applies, formulas.all_of(each));
      const FormulaTable::Slot bytes = formulas.lay_out(need.temporaries);
      most = formulas.apply(RT_OP_MAX, most, formulas.apply(RT_OP_IF, applies, bytes));
    }
    out_.line("static const RtFormulas formulas = {};", formulas.write(out_));
    out_.line("return rt_give_size_in_slot(call, &formulas, {}, bytes);", most);
  }

  void write_sizer(std::string_view suffix, Sizes sizes) {
    out_.blank();
    out_.open("static int {0}{1}(RtCall* call, const {0}_arguments* args, size_t* bytes)", prefix_,
              suffix);
    out_.line("(void)args;");
    Exprs domain;
    for (const Expr& condition : program_.domain) {
      if (sizes == Sizes::exactly && program_.depends_only_on_dimensions(condition))
        domain.push_back(condition);
    }
    write_domain_checks(program_, domain, out_);
    const std::vector<WorkspaceNeed> needs = workspace_needs(program_, sizes);
    if (std::any_of(needs.begin(), needs.end(), is_long_need)) {
      write_needs_as_table(needs);
    } else {
      write_needs(needs);
    }
    out_.close();

    out_.blank();
    out_.open("RT_EXPORT int {}{}({}size_t* bytes)", library_.symbol(program_), suffix,
              dimension_declarations(program_, members_));
    out_.line("{}_arguments args;", prefix_);
    out_.line("memset(&args, 0, sizeof args);");
    for (const Parameter& parameter : program_.parameters) {
      if (parameter.is_dimension) out_.line("args.{0} = {0};", member_name(parameter));
    }
    out_.line("RtCall call;");
    out_.line("rt_start_sizing(&call, {}, &args, bytes);", index_);
    out_.line("return rt_finish(&call, {}{}(&call, &args, bytes), NULL);", prefix_, suffix);
    out_.close();
  }

  void write_overlap_check_as_table() {
    FormulaTable formulas(program_);
    Strings rows;
    for (const Parameter& parameter : program_.parameters) {
      if (!parameter.extent) continue;
      rows.push_back(fmt::format("{{{}, {}, {}}}", formulas.bits_of(Expr::of(parameter.variable())),
                                 formulas.slot_of(*parameter.extent), !parameter.type.is_const));
    }
    out_.line("static const RtFormulas formulas = {};", formulas.write(out_));
    out_.line("if (call->may_branch) RT_TRY(rt_check_spans(call, &formulas, {}, {}));",
              write_table("RtSpanRow", "spans", rows, out_), rows.size());
  }

  void write_overlap_check() {
    if (program_.parameters.size() > most_values_written_out) return write_overlap_check_as_table();
    Strings spans;
    for (const Parameter& parameter : program_.parameters) {
      if (!parameter.extent) continue;
      spans.push_back(fmt::format("{{(uintptr_t)args->{}, {}, {}}}", member_name(parameter),
                                  expr::to_code(*parameter.extent, code_names(program_)),
                                  !parameter.type.is_const));
    }
    if (spans.empty()) return;
    out_.open("if (call->may_branch)");
    out_.line("const RtSpan spans[] = {{{}}};", join(spans, ", "));
    out_.line("call->may_branch = call->fault == RT_FAULT_NONE && rt_are_apart(spans, {});",
              spans.size());
    out_.line("call->fault = RT_FAULT_NONE;");
    out_.close();
  }

  void write_binders() {
    const Prototype prototype = prototype_of(program_, members_);
    const std::string symbol = library_.symbol(program_);
    out_.blank();
    out_.open("static int {}_body(RtCall* call, const void* erased)", prefix_);
    out_.line("const {0}_arguments* args = (const {0}_arguments*)erased;", prefix_);
    write_overlap_check();
    out_.line("return {}_call(call, args);", prefix_);
    out_.close();
    const auto write_binding = [&] {
      write_arguments(program_, prefix_, "NULL", out_);
      out_.line(
          "const RtBinding binding = {{{}, {}_body, &args, sizeof args, rt_lent(workspace, "
          "workspace_bytes)}};",
          index_, prefix_);
    };
    out_.blank();
    out_.open("RT_EXPORT int {}_bind({}, {}_rt_handle** handle)", symbol, prototype.declarations,
              library_.name);
    write_binding();
    out_.line("RtHandle* made = NULL;");
    out_.line("const int status = rt_bind(&binding, stream, handle != NULL ? &made : NULL);");
    out_.line("if (handle != NULL) *handle = ({}_rt_handle*)made;", library_.name);
    out_.line("return status;");
    out_.close();
    out_.blank();
    out_.open("RT_EXPORT int {}_rebind({}_rt_handle* handle, {})", symbol, library_.name,
              prototype.declarations_without_stream);
    write_binding();
    out_.line("return rt_rebind(&binding, (RtHandle*)handle);");
    out_.close();
  }

  const Library& library_;
  const Program& program_;
  size_t index_;
  const std::string& prefix_;
  CodeWriter& out_;
  Strings members_;
};

}  // namespace

void write_domain_checks(const Program& program, const Exprs& conditions, CodeWriter& out) {
  const expr::CodeNames names = code_names(program);
  write_checks(dimension_checks(program), names, out);
  for (const Expr& condition : conditions) {
    out.line("RT_TRY(rt_require(call, {}, {}));", expr::to_code(condition, names),
             string_literal(condition.text()));
  }
}

void write_wide_declarations(const Library& library, const Program& program, CodeWriter& out) {
  if (!program.is_function || program.parameters.size() <= most_values_written_out) return;
  const Prototype prototype =
      prototype_of(program, map_to_strings(program.parameters, member_name));
  const std::string start = "RT_EXPORT RT_NOT_OPTIMISED int " + library.symbol(program);
  out.blank();
  out.line("{}({});", start, prototype.declarations);
  out.line("{}_supported({});", start, prototype.declarations);
  out.line("{}_bind({}, {}_rt_handle** handle);", start, prototype.declarations, library.name);
  out.line("{}_rebind({}_rt_handle* handle, {});", start, library.name,
           prototype.declarations_without_stream);
}

void write_function_helpers(const Library& library, size_t index, const std::string& prefix,
                            CodeWriter& out) {
  HelperWriter(library, index, prefix, out).write();
}

}  // namespace precast::emit

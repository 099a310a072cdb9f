#include "emit/entry_point.hpp"

#include "emit/function_helpers.hpp"
#include "emit/steps.hpp"
#include "program/decision_tree.hpp"

namespace precast::emit {
namespace {

std::string_view kind_of(const ValueType& type) {
  if (type.is_pointer) return "RT_POINTER";
  if (type.element->kind == DataType::Kind::floating) return "RT_FLOAT";
  return type.element->kind == DataType::Kind::signed_integer ? "RT_SIGNED" : "RT_UNSIGNED";
}

class DispatchWriter {
 public:
  DispatchWriter(const Program& program, const std::string& prefix, const KernelTable& kernels)
      : program_(program), prefix_(prefix), kernels_(kernels), names_(code_names(program)) {}

  void write_choice(const Target& target, const std::vector<Variant>& variants) {
    choices_.blank();
    choices_.open("static int {0}_on_{1}(RtCall* call, const {0}_arguments* args)", prefix_,
                  target.name);
    const Decisions decisions = build_decision_tree(variants);
    write_decisions(decisions);
    if (decisions.back().kind != Decision::Kind::take) choices_.line("return rt_no_variant(call);");
    choices_.close();
  }

  [[nodiscard]] std::string text() const { return runners_.text() + choices_.text(); }

 private:
  void write_decisions(const Decisions& decisions) {
    for (const Decision& decision : decisions) {
      switch (decision.kind) {
        case Decision::Kind::take: write_take(*decision.variant); break;
        case Decision::Kind::test: write_test(decision); break;
        case Decision::Kind::select: write_select(decision); break;
      }
    }
  }

  void write_test(const Decision& test) {
    const std::string text = string_literal(test.subject.text());
    std::string condition =
        fmt::format("rt_holds(call, {}, {})", expr::to_code(test.subject, names_), text);
    if (expr::can_fault(test.subject)) {
      const std::string local = fmt::format("holds{}", local_count_++);
      choices_.line("const bool {} = {};", local, std::exchange(condition, local));
      choices_.line("RT_TRY(rt_check_fault(call, {}));", text);
    }
    choices_.open("if ({})", condition);
    write_decisions(test.then);
    choices_.close();
  }

  void write_select(const Decision& selection) {
    Strings values;
    choices_.open("switch ({})", expr::to_code(selection.subject, names_));
    for (const auto& [value, then] : selection.branches) {
      values.push_back(std::to_string(value));
      choices_.open("case {}:", expr::integer_code(value));
      write_decisions(then);
      if (then.back().kind != Decision::Kind::take) choices_.line("break;");
      choices_.close();
    }
    choices_.line(
        "default: call->failed_condition = {}; break;",
        string_literal(fmt::format("{} in ({})", selection.subject.text(), join(values, ", "))));
    choices_.close();
  }

  void write_take(const Variant& variant) {
    if (!variant.refusal.empty()) {
      return choices_.line("return rt_fail(call, RT_NO_VARIANT, {}, NULL);",
                           string_literal(variant.refusal));
    }
    std::string kernels;
    for (const Launch* launch : launches_of(variant)) {
      kernels += fmt::format(", {}", kernels_.index_of(*launch->kernel));
    }
    choices_.line("call->variant = {};", string_literal(variant.name));
    if (variant.is_behind_hints) choices_.line("call->has_missed_hint = true;");
    choices_.line("return {}_run{}(call, args{});", prefix_, runner_for(variant), kernels);
  }

  size_t runner_for(const Variant& variant) {
    const auto [runner, is_new] =
        runner_ids_.emplace(emit_variant_body(program_, variant), runner_ids_.size());
    if (is_new) {
      std::string kernels;
      for (size_t i = 0; i < launches_of(variant).size(); ++i)
        kernels += fmt::format(", uint32_t kernel{}", i);
      runners_.blank();
      runners_.open("static int {0}_run{1}(RtCall* call, const {0}_arguments* args{2})", prefix_,
                    runner->second, kernels);
      runners_.line("(void)args;");
      runners_.append(runner->first);
      runners_.close();
    }
    return runner->second;
  }

  const Program& program_;
  const std::string& prefix_;
  const KernelTable& kernels_;
  expr::CodeNames names_;
  std::map<std::string, size_t> runner_ids_;
  size_t local_count_ = 0;
  CodeWriter runners_;
  CodeWriter choices_;
};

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
  DispatchWriter dispatch(program_, prefix_, kernels);
  for (const auto& [target, variants] : program_.variants) dispatch.write_choice(*target, variants);
  out.append(dispatch.text());

  out.blank();
  out.open("static int {0}_call(RtCall* call, const {0}_arguments* args)", prefix_);
  out.line("RT_TRY(rt_begin(call, {}, args));", index_);
  write_domain_checks(program_, program_.domain, out);
  for (size_t i = 0; i < library_.targets.size(); ++i) {
    if (!program_.variants.contains(library_.targets[i])) continue;
    out.line("if (rt_is_on_target(call, {0}, RT_TARGETS)) return {1}_on_{2}(call, args);", i,
             prefix_, library_.targets[i]->name);
  }
  out.line("return rt_no_variant(call);");
  out.close();
  write_interface(out);
  if (program_.is_function) write_function_helpers(library_, index_, prefix_, out);
}

void EntryPointWriter::write_interface(CodeWriter& out) const {
  const Strings members = map_to_strings(program_.parameters, member_name);
  const Prototype prototype = prototype_of(program_, members);
  const std::string symbol = library_.symbol(program_);
  const std::string fallback_type = fmt::format("{}_rt_{}_fn", library_.name, program_.name);
  const auto open_function = [&](std::string_view suffix) {
    out.blank();
    out.open("RT_EXPORT int {}{}({})", symbol, suffix, prototype.declarations);
    out.line("const {}_arguments args = {{{}}};", prefix_,
             arguments_initializer(program_, "stream"));
    out.line("RtCall call;");
    out.line("rt_start(&call, stream);");
    if (program_.is_function) out.line("call.lent = rt_lent(workspace, workspace_bytes);");
  };

  open_function("");
  out.line("RtFallback fallback = {{NULL, NULL}};");
  out.line("const int status = rt_finish(&call, {}_call(&call, &args), &fallback);", prefix_);
  out.line("if (fallback.function == NULL) return status;");
  out.line("return (({})fallback.function)(fallback.user, {});", fallback_type, prototype.names);
  out.close();

  open_function("_supported");
  out.line("call.is_query = true;");
  out.line("return rt_finish(&call, {}_call(&call, &args), NULL);", prefix_);
  out.close();

  out.blank();
  out.open("RT_EXPORT int {}_set_fallback({} fallback, void* user)", symbol, fallback_type);
  out.line("return rt_set_fallback(&rt_states[{}], (RtAnyFunction)fallback, user);", index_);
  out.close();
}

}  // namespace precast::emit

#include "emit/c/dispatch.hpp"

#include "emit/c/formula_table.hpp"
#include "emit/c/step_table.hpp"
#include "emit/c/steps.hpp"
#include "program/decision_tree.hpp"

namespace precast::emit {
namespace {

// A compiler takes milliseconds for each variant that is written out. With more variants than this,
// their names and kernels go into tables. Cases of a switch that then have equal code share it.
constexpr size_t most_written_out = 64;

// A part of the tree. Its rows in the tables are counted from the variable `row<depth>`.
struct Part {
  size_t depth = 0;
  size_t first_row = 0;
  size_t local_count = 0;
  CodeWriter out{};

  [[nodiscard]] std::string index_of(size_t row) const {
    return depth == 0 ? std::to_string(row) : fmt::format("row{} + {}", depth, row - first_row);
  }
};

void write_lines(const std::string& text, CodeWriter& out) {
  for (const std::string& line : split(text, '\n')) {
    if (!line.empty()) out.line("{}", line);
  }
}

void write_default(const Decision& selection, CodeWriter& out) {
  constexpr size_t most_listed = 64;
  Strings values = map_to_strings(selection.branches, [](const Decision::Branch& branch) {
    return std::to_string(branch.value);
  });
  if (values.size() > most_listed) {
    values.erase(values.begin() + most_listed / 4, values.end() - 1);
    values.insert(values.end() - 1, "...");
  }
  out.line("default: call->failed_condition = {}; break;",
           string_literal(fmt::format("{} in ({})", selection.subject.text(), join(values, ", "))));
}

class DispatchWriter {
 public:
  DispatchWriter(const Program& program, const std::string& prefix, const KernelTable& kernels)
      : program_(program), prefix_(prefix), kernels_(kernels), names_(code_names(program)) {}

  void write_choice(const Target& target, const std::vector<Variant>& variants) {
    has_tables_ = variants.size() > most_written_out;
    rows_.clear();
    Part whole;
    const Decisions decisions = build_decision_tree(variants);
    write_decisions(decisions, whole);
    if (decisions.back().kind != Decision::Kind::take)
      whole.out.line("return rt_no_variant(call);");

    choices_.blank();
    choices_.open("static int {0}_on_{1}(RtCall* call, const {0}_arguments* args)", prefix_,
                  target.name);
    if (!rows_.empty()) {
      choices_.open("static const struct {{ const char* variant; uint32_t kernel; }} rows[] =");
      for (const std::string& row : rows_) choices_.line("{{{}}},", row);
      choices_.close(";");
    }
    write_lines(whole.out.text(), choices_);
    choices_.close();
  }

  [[nodiscard]] std::string text() const { return functions_.text() + choices_.text(); }

 private:
  void write_decisions(const Decisions& decisions, Part& part) {
    for (const Decision& decision : decisions) {
      if (decision.kind == Decision::Kind::take) {
        write_take(*decision.variant, part);
      } else if (decision.kind == Decision::Kind::test) {
        write_test(decision, part);
      } else if (decision.kind == Decision::Kind::test_all) {
        write_test_all(decision, part);
      } else if (has_tables_) {
        write_shared_select(decision, part);
      } else {
        write_select(decision, part);
      }
    }
  }

  void write_test(const Decision& test, Part& part) {
    const std::string text = string_literal(test.subject.text());
    std::string condition =
        fmt::format("rt_holds(call, {}, {})", expr::to_code(test.subject, names_), text);
    if (expr::can_fault(test.subject)) {
      const std::string local = fmt::format("holds{}_{}", part.depth, part.local_count++);
      part.out.line("const bool {} = {};", local, std::exchange(condition, local));
      part.out.line("RT_TRY(rt_check_fault(call, {}));", text);
    }
    part.out.open("if ({})", condition);
    write_decisions(test.then, part);
    part.out.close();
  }

  void write_test_all(const Decision& test, Part& part) {
    FormulaTable formulas(program_);
    const Strings rows = map_to_strings(test.conditions, [&](const Expr& condition) {
      return fmt::format("{{{}, {}}}", formulas.slot_of(condition),
                         string_literal(condition.text()));
    });
    CodeWriter body;
    body.line("static const RtFormulas formulas = {};", formulas.write(body));
    body.line("return rt_test_all(call, &formulas, {}, {}, all_hold);",
              write_table("RtCondition", "conditions", rows, body), rows.size());
    const std::string local = fmt::format("holds{}_{}", part.depth, part.local_count++);
    part.out.line("bool {} = false;", local);
    part.out.line("RT_TRY({}(call, args, &{}));",
                  function_for("test", ", bool* all_hold", indented(body.text())), local);
    part.out.open("if ({})", local);
    write_decisions(test.then, part);
    part.out.close();
  }

  void write_case(const Decisions& decisions, Part& part) {
    write_decisions(decisions, part);
    if (decisions.back().kind != Decision::Kind::take) part.out.line("break;");
  }

  void write_select(const Decision& selection, Part& part) {
    part.out.open("switch ({})", expr::to_code(selection.subject, names_));
    for (const auto& [value, then] : selection.branches) {
      part.out.open("case {}:", expr::integer_code(value));
      write_case(then, part);
      part.out.close();
    }
    write_default(selection, part.out);
    part.out.close();
  }

  // One switch finds the case's rows and its code, and a second runs that code.
  void write_shared_select(const Decision& selection, Part& part) {
    CodeWriter& out = part.out;
    const size_t depth = part.depth + 1;
    std::map<std::string, size_t> numbers;
    Strings codes;
    out.open("/* by table */");
    out.line("uint32_t row{0} = 0, code{0} = UINT32_MAX;", depth);
    out.open("switch ({})", expr::to_code(selection.subject, names_));
    for (const auto& [value, then] : selection.branches) {
      Part inner{depth, rows_.size()};
      write_case(then, inner);
      const auto [code, is_new] = numbers.emplace(inner.out.text(), codes.size());
      if (is_new) codes.push_back(code->first);
      out.line("case {}: row{} = {}; code{} = {}; break;", expr::integer_code(value), depth,
               inner.first_row - part.first_row, depth, code->second);
    }
    out.line("default: break;");
    out.close();
    if (part.depth > 0) out.line("row{} += row{};", depth, part.depth);
    out.line("(void)row{};", depth);
    out.open("switch (code{})", depth);
    for (size_t i = 0; i < codes.size(); ++i) {
      out.open("case {}:", i);
      write_lines(codes[i], out);
      out.close();
    }
    write_default(selection, out);
    out.close();
    out.close();
  }

  void write_take(const Variant& variant, Part& part) {
    if (!variant.refusal.empty()) {
      return part.out.line("return rt_fail(call, RT_NO_VARIANT, {}, NULL);",
                           string_literal(variant.refusal));
    }
    const bool is_long = variant.steps.size() > most_steps_written_out ||
                         variant.temporaries.size() > most_values_written_out;
    return is_long ? write_take_by_table(variant, part) : write_take_written_out(variant, part);
  }

  static void write_variant_name(const Variant& variant, const std::string& name, Part& part) {
    part.out.line("call->variant = {};", name);
    if (variant.is_behind_hints) part.out.line("call->has_missed_hint = true;");
  }

  void write_take_by_table(const Variant& variant, Part& part) {
    TableBody body = emit_table_body(program_, variant, kernels_);
    const Strings rows = map_to_strings(body.kernels, [](size_t i) { return std::to_string(i); });
    const std::string kernels = write_table(
        "uint32_t", fmt::format("kernels{}_{}", part.depth, part.local_count++), rows, part.out);
    write_variant_name(variant, string_literal(variant.name), part);
    part.out.line("return {}(call, args, {});",
                  function_for("run", ", const uint32_t* kernels", std::move(body.text)), kernels);
  }

  void write_take_written_out(const Variant& variant, Part& part) {
    std::string name = string_literal(variant.name);
    Strings kernels;
    std::string parameters;
    for (const Launch* launch : launches_of(variant)) {
      parameters += fmt::format(", uint32_t kernel{}", kernels.size());
      kernels.push_back(std::to_string(kernels_.index_of(*launch->kernel)));
    }
    if (has_tables_) {
      const size_t first = rows_.size();
      if (kernels.empty()) rows_.push_back(name + ", 0");
      for (std::string& kernel : kernels) {
        rows_.push_back(name + ", " + kernel);
        kernel = fmt::format("rows[{}].kernel", part.index_of(rows_.size() - 1));
      }
      name = fmt::format("rows[{}].variant", part.index_of(first));
    }
    write_variant_name(variant, name, part);
    part.out.line("return {}({});",
                  function_for("run", parameters, emit_variant_body(program_, variant)),
                  join(concatenate({{"call", "args"}, kernels}), ", "));
  }

  // Returns the function's name. Equal bodies share one function.
  std::string function_for(std::string_view verb, const std::string& more_parameters,
                           std::string body) {
    const auto [function, is_new] = function_names_.emplace(
        std::move(body), fmt::format("{}_{}{}", prefix_, verb, function_names_.size()));
    if (is_new) {
      functions_.blank();
      functions_.open("static int {}(RtCall* call, const {}_arguments* args{})", function->second,
                      prefix_, more_parameters);
      functions_.line("(void)args;");
      functions_.append(function->first);
      functions_.close();
    }
    return function->second;
  }

  const Program& program_;
  const std::string& prefix_;
  const KernelTable& kernels_;
  expr::CodeNames names_;
  std::map<std::string, std::string> function_names_;  // by body
  bool has_tables_ = false;
  Strings rows_;  // one for each launch of each variant
  CodeWriter functions_;
  CodeWriter choices_;
};

}  // namespace

std::string emit_dispatch(const Program& program, const std::string& prefix,
                          const KernelTable& kernels) {
  DispatchWriter writer(program, prefix, kernels);
  for (const auto& [target, variants] : program.variants) writer.write_choice(*target, variants);
  return writer.text();
}

}  // namespace precast::emit

#include "emit/c/steps.hpp"

#include <set>

#include "base/match.hpp"
#include "emit/c/callees.hpp"
#include "program/checks.hpp"
#include "program/dependencies.hpp"
#include "program/workspace.hpp"

namespace precast::emit {
namespace {

std::string temporary_name(const std::string& name) {
  return "offset_of_" + replace_all(name, ".", "_");
}

// A temporary's address is first computed as an offset into the workspace, so that it can be
// checked before any memory is taken. The workspace's own address is added afterwards.
class BodyWriter {
 public:
  BodyWriter(const Program& program, const Variant& variant)
      : program_(program), variant_(variant), names_(code_names(program)) {}

  std::string write() {
    for (const Step& step : variant_.steps) write_size_checks(size_checks(step));
    size_t launches = 0;
    for (const Launch* launch : launches_of(variant_)) write_grid(*launch, launches++);
    write_temporaries();
    launches = 0;
    const Ancestry ancestry = program_.is_function ? ancestry_of(variant_, true) : Ancestry{};
    const bool has_branches = gains_by_branches(variant_, ancestry);
    if (has_branches) write_branching();
    for (size_t i = 0; i < variant_.steps.size(); ++i) {
      const Step& step = variant_.steps[i];
      if (has_branches) write_parents(parents_of(ancestry, i), i);
      match(
          step, [&](const Launch& launch) { write_launch(launch, launches++); },
          [&](const Fill& fill) { write_fill(fill, i); },
          [&](const Copy& copy) { write_copy(copy, i); },
          [&](const Call& callee) { write_call(callee, i); });
      if (has_branches) steps_.line("if (branches) RT_TRY(rt_last_node(call, &nodes[{}]));", i);
    }
    checks_.append(queries_.text());
    checks_.line("if (call->is_query) return RT_OK;");
    if (!variant_.temporaries.empty()) {
      loads_.line("uint64_t workspace = {};", program_.is_function ? "call->lent.address" : "0");
      loads_.line(
          "if (workspace == 0) RT_TRY(rt_take_workspace(call, workspace_bytes, &workspace));");
    }
    steps_.line("return RT_OK;");
    return indented(checks_.text() + loads_.text() + encodings_.text() + steps_.text());
  }

 private:
  [[nodiscard]] std::string code(const Expr& e) const { return expr::to_code(e, names_); }

  [[nodiscard]] bool is_in_workspace(const Expr& address) const {
    return address.type() == expr::Type::pointer &&
           std::any_of(variant_.temporaries.begin(), variant_.temporaries.end(),
                       [&](const Temporary& t) { return t.name == expr::base_of(address).name; });
  }

  [[nodiscard]] std::string rebased(const std::string& local, const Expr& address) const {
    return is_in_workspace(address) ? "workspace + " + local : local;
  }

  void check_fault(const Expr& e) {
    if (expr::can_fault(e))
      checks_.line("RT_TRY(rt_check_fault(call, {}));", string_literal(e.text()));
  }

  // Steps often share a size. These checks are not conditional, so each size is checked only once.
  void write_size_checks(std::vector<Check> checks) {
    std::erase_if(checks,
                  [&](const Check& check) { return !checked_.insert(check.value.text()).second; });
    write_checks(checks, names_, checks_);
  }

  void write_grid(const Launch& launch, size_t n) {
    Strings subjects;
    for (size_t axis = 0; axis < 3; ++axis)
      subjects.push_back(string_literal(grid_subject(launch, axis)));
    const Strings sizes = map_to_strings(launch.grid, [&](const Expr& size) { return code(size); });
    checks_.line("static const char* const axes{}[3] = {{{}}};", n, join(subjects, ", "));
    checks_.line("const int64_t sizes{}[3] = {{{}}};", n, join(sizes, ", "));
    checks_.line("RtGrid grid{} = {{{{0, 0, 0}}, true}};", n);
    checks_.line("RT_TRY(rt_make_grid(call, kernel{0}, sizes{0}, axes{0}, &grid{0}));", n);
  }

  // An empty step adds no graph node that others could wait for, so then the call does not branch.
  void write_branching() {
    Strings terms{"call->may_branch"};
    size_t launches = 0;
    for (const Step& step : variant_.steps) {
      terms.push_back(match(
          step, [&](const Launch&) { return fmt::format("!grid{}.is_empty", launches++); },
          [&](const Fill& fill) { return code(fill.count) + " != 0"; },
          [&](const Copy& copy) { return code(copy.bytes) + " != 0"; },
          [](const Call&) { return std::string("false"); }));
    }
    steps_.line("const bool branches = {};", join(terms, " && "));
    steps_.line("void* nodes[{}] = {{NULL}};", variant_.steps.size());
  }

  void write_parents(const std::vector<size_t>& parents, size_t step) {
    if (step == 0 || parents == std::vector{step - 1}) return;
    const Strings nodes =
        map_to_strings(parents, [](size_t i) { return fmt::format("nodes[{}]", i); });
    steps_.line("void* parents{}[] = {{{}}};", step, nodes.empty() ? "NULL" : join(nodes, ", "));
    steps_.line("if (branches) RT_TRY(rt_follow(call, parents{}, {}));", step, parents.size());
  }

  void write_temporaries() {
    if (variant_.temporaries.empty()) return;
    for (const Temporary& temporary : variant_.temporaries)
      write_size_checks({size_check(temporary)});
    checks_.line("int64_t workspace_bytes = 0;");
    write_layout(variant_.temporaries, names_, checks_);
    for (size_t i = 0; i < variant_.temporaries.size(); ++i) {
      checks_.line("const uint64_t {} = (uint64_t)place{}.start;",
                   temporary_name(variant_.temporaries[i].name), i);
    }
    checks_.line("RT_TRY(rt_check_fault(call, \"the workspace's size\"));");
    if (program_.is_function)
      checks_.line("RT_TRY(rt_check_lent_workspace(call, workspace_bytes));");
  }

  [[nodiscard]] std::string value_code(const ValueArgument& argument) const {
    if (argument.value.type() == expr::Type::none) return "0";
    if (is_passed_whole(argument)) return names_.variable(argument.value.variable());
    if (argument.type.is_pointer) return code(argument.value);
    if (argument.type.element->c_name.empty()) {
      return fmt::format("rt_to_{}({})", argument.type.element->name, code(argument.value));
    }
    return fmt::format("({}){}", storage_type(argument.type), code(argument.value));
  }

  void write_launch(const Launch& launch, size_t n) {
    Strings locals;
    for (size_t i = 0; i < launch.arguments.size(); ++i) {
      const std::string& local = locals.emplace_back(fmt::format("value{}_{}", n, i));
      match(
          launch.arguments[i], [&](const ValueArgument& value) { declare_value(value, local); },
          [&](const TensorMapArgument&) {
            checks_.line("RtTensorMap {0}; RtTensorLayout {0}_layout; uint64_t {0}_base = 0;",
                         local);
          },
          [&](const StructArgument& whole) { declare_struct(whole, local); });
    }
    checks_.open("if (!grid{}.is_empty)", n);
    write_checks(argument_checks(launch), names_, checks_);
    for (size_t i = 0; i < launch.arguments.size(); ++i) {
      match(
          launch.arguments[i], [&](const ValueArgument& value) { write_value(value, locals[i]); },
          [&](const TensorMapArgument& map) { write_tensor_map(map, locals[i], n); },
          [&](const StructArgument& whole) { write_struct(whole, locals[i]); });
    }
    checks_.close();

    loads_.line("if (!grid{0}.is_empty) RT_TRY(rt_load_kernel(call, kernel{0}));", n);
    const Strings addresses =
        map_to_strings(locals, [](const std::string& local) { return "&" + local; });
    steps_.line("void* parameters{}[] = {{{}}};", n,
                addresses.empty() ? "NULL" : join(addresses, ", "));
    steps_.line(
        "if (!grid{0}.is_empty) RT_TRY(rt_launch(call, kernel{0}, &grid{0}, parameters{0}));", n);
  }

  void declare_value(const ValueArgument& argument, const std::string& local) {
    checks_.line("{} {} = 0; /* {} */", storage_type(argument.type), local,
                 comment_text(argument.name));
  }

  void declare_struct(const StructArgument& whole, const std::string& local) {
    checks_.line("uint64_t {}[{}] = {{0}}; /* {} */", local, (whole.bytes + 7) / 8,
                 comment_text(whole.name));
    for (const auto& [offset, field] : whole.fields)
      declare_value(field, fmt::format("{}_at{}", local, offset));
  }

  void write_struct(const StructArgument& whole, const std::string& local) {
    for (const auto& [offset, field] : whole.fields) {
      write_value(field, fmt::format("{}_at{}", local, offset));
      encodings_.line("memcpy((char*){0} + {1}, &{0}_at{1}, sizeof {0}_at{1});", local, offset);
    }
  }

  void write_value(const ValueArgument& argument, const std::string& local) {
    if (argument.value.type() == expr::Type::none) return;
    checks_.line("{} = {};", local, value_code(argument));
    // An integer that is computed has been through a range check.
    if (argument.value.type() != expr::Type::integer) check_fault(argument.value);
    if (is_in_workspace(argument.value)) encodings_.line("{} += workspace;", local);
  }

  void write_tensor_map(const TensorMapArgument& map, const std::string& local, size_t launch) {
    const size_t rank = map.shape.size();
    checks_.line(
        "{0}_layout.data_type = {1}; {0}_layout.swizzle = {2}; {0}_layout.fill = {3}; "
        "{0}_layout.rank = {4};",
        local, map.data_type, map.swizzle, map.fill, rank);
    for (size_t axis = 0; axis < rank; ++axis) {
      checks_.line(
          "{0}_layout.box[{1}] = {2}; {0}_layout.shape[{1}] = (uint64_t){3}; "
          "{0}_layout.strides[{1}] = (uint64_t){4};",
          local, rank - 1 - axis, map.box.at(axis), code(map.shape[axis]),
          code(map.stride_bytes[axis]));
    }
    checks_.line("{}_base = {};", local, code(map.base));
    checks_.line("RT_TRY(rt_check_fault(call, {}));", string_literal(map.name));
    encodings_.line(
        "if (!grid{}.is_empty) RT_TRY(rt_encode_tensor_map(call, &{}, {}, &{}_layout));", launch,
        local, rebased(local + "_base", map.base), local);
  }

  std::string address_of(const Expr& address, const std::string& local) {
    checks_.line("const uint64_t {} = {};", local, code(address));
    check_fault(address);
    return rebased(local, address);
  }

  void write_fill(const Fill& fill, size_t step) {
    steps_.line("RT_TRY(rt_fill(call, {}, {}, {}, {:#x}U));",
                address_of(fill.address, fmt::format("to{}", step)), code(fill.count),
                fill.element_bytes, fill.pattern);
  }

  void write_copy(const Copy& copy, size_t step) {
    const std::string to = address_of(copy.to, fmt::format("to{}", step));
    const std::string from = address_of(copy.from, fmt::format("from{}", step));
    steps_.line("RT_TRY(rt_copy(call, {}, {}, {}));", to, from, code(copy.bytes));
  }

  // The callee is asked before the workspace is taken. It then sees aligned addresses in its place.
  void write_call(const Call& callee, size_t step) {
    write_checks(argument_checks(callee), names_, checks_);
    Strings addresses;
    for (const ValueArgument& argument : callee.arguments) {
      const std::string local = fmt::format("operand{}_{}", step, addresses.size());
      checks_.line("{} {} = 0; /* {} */", storage_type(argument.type), local,
                   comment_text(argument.name));
      write_value(argument, local);
      addresses.push_back("&" + local);
      if (!is_in_workspace(argument.value)) continue;
      checks_.line("{} += RT_WORKSPACE_ALIGNMENT;", local);
      encodings_.line("{} -= RT_WORKSPACE_ALIGNMENT;", local);
    }
    queries_.line("void* operands{}[] = {{{}}};", step,
                  addresses.empty() ? "NULL" : join(addresses, ", "));
    queries_.line("RT_TRY({}(call, operands{}, true));", callee_function(callee), step);
    steps_.line("RT_TRY({}(call, operands{}, false));", callee_function(callee), step);
  }

  const Program& program_;
  const Variant& variant_;
  expr::CodeNames names_;
  std::set<std::string> checked_;
  CodeWriter checks_;
  CodeWriter queries_;
  CodeWriter loads_;
  CodeWriter encodings_;
  CodeWriter steps_;
};

}  // namespace

std::string storage_type(const ValueType& type) {
  if (type.is_pointer) return "uint64_t";
  if (type.element->kind == DataType::Kind::boolean) return "uint8_t";
  return std::string(type.element->c_name.empty() ? "uint16_t" : type.element->c_name);
}

std::string member_name(const Parameter& parameter) { return "arg_" + parameter.name; }

void write_arguments(const Program& program, const std::string& prefix, std::string_view stream,
                     CodeWriter& out) {
  std::string members(stream);
  for (const Parameter& parameter : program.parameters) {
    std::string value = parameter.reading ? "0" : member_name(parameter);
    // The struct has a handle and its weights as pointers to bytes.
    if (parameter.reading && parameter.type.is_pointer)
      value = fmt::format("rt_weights_of({})", member_name(program.parameters[0]));
    const bool needs_cast =
        parameter.type.is_pointer && (parameter.reading || !parameter.handle_type.empty());
    members += needs_cast ? fmt::format(", ({}){}", parameter.type.c_name(), value) : ", " + value;
  }
  out.line("{}{}_arguments args = {{{}}};", program.has_host_arrays() ? "" : "const ", prefix,
           members);
  if (program.has_host_arrays()) out.line("{}_read_arrays(&args);", prefix);
}

expr::CodeNames code_names(const Program& program) {
  const auto place_of = [&program](const expr::Variable& variable) {
    if (const Parameter* parameter = program.find_parameter(variable.name))
      return "args->" + member_name(*parameter);
    return variable.type == expr::Type::pointer ? temporary_name(variable.name)
                                                : "call->" + variable.name;
  };
  return {place_of, "&call->fault"};
}

void write_checks(const std::vector<Check>& checks, const expr::CodeNames& names, CodeWriter& out) {
  for (const Check& check : checks) {
    const std::string subject = string_literal(check.subject);
    if (check.wants_multiple_of_16) {
      out.line("RT_TRY(rt_check_multiple_of_16(call, (uint64_t){}, {}));",
               expr::to_code(check.value, names), subject);
    } else if (check.lowest == 0 && check.highest == INT64_MAX) {
      out.line("RT_TRY(rt_check_size(call, {}, {}));", expr::to_code(check.value, names), subject);
    } else {
      out.line("RT_TRY(rt_check_range(call, {}, {}, {}, {}));", expr::to_code(check.value, names),
               expr::integer_code(check.lowest), expr::integer_code(check.highest), subject);
    }
  }
}

void write_layout(const std::vector<Temporary>& temporaries, const expr::CodeNames& names,
                  CodeWriter& out) {
  for (size_t i = 0; i < temporaries.size(); ++i) {
    std::string start = "0";
    for (const size_t below : temporaries_below(temporaries, i)) {
      const std::string end = fmt::format("place{}.end", below);
      start = start == "0" ? end : fmt::format("rt_max({}, {})", start, end);
    }
    out.line("const RtPlace place{} = rt_place(call, {}, {});", i, start,
             expr::to_code(temporaries[i].bytes, names));
    out.line("workspace_bytes = rt_max(workspace_bytes, place{}.end);", i);
  }
}

std::string emit_variant_body(const Program& program, const Variant& variant) {
  return BodyWriter(program, variant).write();
}

}  // namespace precast::emit

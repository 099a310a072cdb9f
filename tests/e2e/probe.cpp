// Opens parts of the tool to the Python tests.
//
//   probe expressions       For each line "TEXT;a;b;c;x;p" of the input, prints what it evaluates
//   to
//                           in three ways, and its generated code.
//   probe steps FOLDER GPU  Writes the source of a library whose one entry point has several steps.
#include <fmt/format.h>

#include <iostream>

#include "base/installation.hpp"
#include "emit/sources.hpp"
#include "expr/evaluate.hpp"
#include "expr/print.hpp"
#include "expr/print_code.hpp"
#include "expr/syntax.hpp"

namespace precast {
namespace {

Expr read(const std::string& text, const expr::Scope& scope) {
  return expr::resolve(expr::parse(Text::standalone("probe", text)), scope);
}

std::string outcome_of(const std::string& text, const expr::Scope& scope,
                       const expr::Values& values) {
  try {
    const expr::Evaluation evaluation = expr::evaluate(read(text, scope), values);
    return evaluation.fault.empty() ? expr::to_string(evaluation.value) : "fault";
  } catch (const Error&) {
    return "fault";
  }
}

void probe_expressions() {
  const Strings names{"a", "b", "c", "x", "p"};
  for (std::string line; std::getline(std::cin, line);) {
    const Strings fields = split(line, ';');
    expr::Scope variables;
    expr::Scope constants;
    expr::Values values;
    for (size_t i = 0; i < names.size(); ++i) {
      const Expr constant = constants[names[i]] = read(fields.at(i + 1), {});
      variables[names[i]] = Expr::of({.name = names[i], .type = constant.type()});
      values[names[i]] = constant.value();
    }
    Strings printed{outcome_of(fields[0], variables, values), outcome_of(fields[0], constants, {})};
    try {
      const Expr e = read(fields[0], variables);
      printed.push_back(outcome_of(e.text(), variables, values));
      printed.push_back(
          expr::to_code(e, {[](const expr::Variable& v) { return v.name; }, "&fault"}));
    } catch (const Error&) {
      printed.insert(printed.end(), {"fault", ""});
    }
    std::cout << join(printed, ";") << '\n';
  }
}

// out[0:n] = 7 and out[n:2n] = x[0:n], each by way of a temporary.
void write_steps_library(const fs::path& folder, const std::string& target_name) {
  const ValueType pointer{data_type("i32"), true};
  Program program{"stage", {{"x", pointer}, {"out", pointer}, {"n", {data_type("i64")}}}};
  expr::Scope scope;
  for (const Parameter& parameter : program.parameters)
    scope[parameter.name] = Expr::of(parameter.variable());
  const Expr bytes = read("4 * n", scope);
  const Temporary sevens{"temporary.0", bytes};
  const Temporary copied{"temporary.1", bytes};
  const Target* target = find_target(Text::standalone("", target_name));
  program.variants[target] = {{.name = "only",
                               .temporaries = {sevens, copied},
                               .steps = {Fill{sevens.address(), scope["n"], 4, 7},
                                         Copy{copied.address(), scope["x"], bytes},
                                         Copy{scope["out"], sevens.address(), bytes},
                                         Copy{read("out + n", scope), copied.address(), bytes}}}};
  write_files(folder,
              emit::emit_sources({"steps", 1, {target}, {program}}, resource_folder("runtime")));
}

}  // namespace
}  // namespace precast

int main(int argc, char** argv) try {
  const precast::Strings arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "expressions") {
    precast::probe_expressions();
  } else {
    precast::write_steps_library(arguments.at(1), arguments.at(2));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

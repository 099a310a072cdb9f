#include "export/function/assembly.hpp"

#include <fmt/format.h>

#include <set>

#include "expr/reasoning.hpp"

namespace precast::exporter::function {
namespace {

// Puts paths with the same first guards next to each other, so that the decision tree tests those
// guards once.
bool comes_before(const Lowering& a, const Lowering& b) {
  const auto key = [](const Guard& guard) {
    return guard.is_pin ? std::pair{guard.condition[0].text(), guard.condition[1].as_integer()}
                        : std::pair{guard.condition.text(), int64_t{0}};
  };
  const std::vector<Guard>& left = a.path().guards;
  const std::vector<Guard>& right = b.path().guards;
  return std::lexicographical_compare(
      left.begin(), left.end(), right.begin(), right.end(),
      [&](const Guard& x, const Guard& y) { return key(x) < key(y); });
}

// This text is compiled into the library, so it has no folder names and no values from the trace.
std::string refusal_text(const Lowering& lowering, const messages::Problem& problem) {
  std::string text = problem.kind == messages::ProblemKind::python
                         ? "raises " + problem.message.substr(0, problem.message.find(':'))
                         : "cannot be built for such a call";
  if (problem.place) {
    text = fmt::format("{}:{} {}", fs::path(problem.place->file).filename().string(),
                       problem.place->line, text);
  } else {
    text = "the function " + text;
  }
  const std::vector<Guard>& guards = lowering.path().guards;
  return guards.empty() ? text
                        : fmt::format("{} is false, so {}",
                                      expr::negation(guards.back().condition).text(), text);
}

bool has_undeclared_zero(const FunctionCase& function_case, const Path& path) {
  const std::vector<Parameter>& parameters = function_case.program().parameters;
  return std::any_of(parameters.begin(), parameters.end(), [&](const Parameter& parameter) {
    return parameter.is_dimension &&
           find_named(function_case.spec().extents, parameter.name) == nullptr &&
           path.sample.at(parameter.name) == expr::Value(int64_t{0});
  });
}

void report_refusal(const FunctionCase& function_case, const Path& path,
                    const messages::Problem& problem,
                    std::set<std::pair<std::string, size_t>>& reported, Diagnostics& warnings) {
  for (const manifest::Example& example : function_case.spec().examples) {
    const auto is_decided = [&](const Guard& guard) {
      const std::vector<expr::Variable> variables = expr::variables_in(guard.condition);
      return std::all_of(variables.begin(), variables.end(), [&](const auto& v) {
        return find_named(example.values, v.name) != nullptr;
      });
    };
    // If an example omits a value that a guard tests, it may take another path too. So it is not an
    // error that this path is refused.
    if (function_case.where().labels.empty() &&
        std::all_of(path.guards.begin(), path.guards.end(), is_decided)) {
      if (const auto values = example_on_path(function_case, example, path))
        throw function_case.error(problem, *values);
    }
  }
  const messages::Place place = problem.place.value_or(messages::Place{});
  const bool is_for_a_pointer =
      !path.guards.empty() && path.guards.back().condition.text().starts_with("not aligned(");
  if (has_undeclared_zero(function_case, path) || is_for_a_pointer || problem.is_expected ||
      !reported.insert({place.file, place.line}).second) {
    return;
  }
  warnings.warn({fmt::format("function `{}` returns 1002 for some declared calls, such as {}: {}",
                             function_case.spec().name.value, function_case.describe(path.sample),
                             problem.message),
                 function_case.locate(problem.place),
                 "leave those calls out with `dims` or `requires`"});
}

}  // namespace

std::vector<Variant> assemble(const FunctionCase& function_case, std::vector<Lowering>& lowerings,
                              Diagnostics& warnings) {
  std::stable_sort(lowerings.begin(), lowerings.end(), comes_before);
  const Case& where = function_case.where();
  const std::string labels = where.labels.empty() ? "" : "[" + join(where.labels, ",") + "]";
  std::vector<Variant> all;
  std::set<std::pair<std::string, size_t>> reported;
  size_t ordinal = 0;
  for (Lowering& lowering : lowerings) {
    std::vector<Variant> variants = std::move(lowering.variants());
    if (const auto& problem = lowering.refusal()) {
      report_refusal(function_case, lowering.path(), *problem, reported, warnings);
      variants = {{.name = "refused",
                   .guard = lowering.path().conditions(),
                   .refusal = refusal_text(lowering, *problem)}};
    }
    ordinal += variants.empty() ? 0U : 1U;
    for (Variant& variant : variants) {
      variant.name = fmt::format("path{}{}/{}", ordinal, labels, variant.name);
      variant.guard.insert(variant.guard.begin(), where.guard.begin(), where.guard.end());
      all.push_back(std::move(variant));
    }
  }
  return all;
}

}  // namespace precast::exporter::function

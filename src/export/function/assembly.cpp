#include "export/function/assembly.hpp"

#include <fmt/format.h>

#include <set>

#include "expr/reasoning.hpp"

namespace precast::frontend::function {
namespace {

// Paths that begin alike become neighbours, so that the decision tree tests what they share once.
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

// For the library's message, so with no folder, and none of the values that the trace had.
std::string refusal_text(const Lowering& lowering, const Json& failure) {
  const std::string message = failure.at("message");
  std::string text = failure.at("kind") == "python"
                         ? "raises " + message.substr(0, message.find(':'))
                         : "cannot be built for such a call";
  if (failure.contains("file")) {
    text = fmt::format("{}:{} {}", fs::path(failure["file"].get<std::string>()).filename().string(),
                       failure.value("line", 0), text);
  } else {
    text = "the function " + text;
  }
  const std::vector<Guard>& guards = lowering.path().guards;
  return guards.empty() ? text
                        : fmt::format("{} is false, so {}",
                                      expr::negation(guards.back().condition).text(), text);
}

bool has_undeclared_zero(const Subject& subject, const Path& path) {
  const std::vector<Parameter>& parameters = subject.program().parameters;
  return std::any_of(parameters.begin(), parameters.end(), [&](const Parameter& parameter) {
    return parameter.is_dimension &&
           find_named(subject.spec().extents, parameter.name) == nullptr &&
           path.witness.at(parameter.name) == expr::Value(int64_t{0});
  });
}

void report_refusal(const Subject& subject, const Path& path, const Json& failure,
                    std::set<std::string>& reported, Diagnostics& warnings) {
  for (const manifest::Example& example : subject.spec().examples) {
    const auto is_decided = [&](const Guard& guard) {
      const std::vector<expr::Variable> variables = expr::variables_in(guard.condition);
      return std::all_of(variables.begin(), variables.end(), [&](const auto& v) {
        return find_named(example.values, v.name) != nullptr;
      });
    };
    // An example that leaves a deciding value open may well have another path too.
    if (subject.where().labels.empty() &&
        std::all_of(path.guards.begin(), path.guards.end(), is_decided)) {
      if (const auto values = example_on_path(subject, example, path))
        throw subject.error(failure, *values);
    }
  }
  const bool is_for_a_pointer =
      !path.guards.empty() && path.guards.back().condition.text().starts_with("not aligned(");
  if (has_undeclared_zero(subject, path) || is_for_a_pointer ||
      failure.value("is_expected", false) ||
      !reported.insert(to_text({failure.value("file", ""), failure.value("line", 0)})).second) {
    return;
  }
  warnings.warn({fmt::format("function `{}` returns 1002 for some declared calls, such as {}: {}",
                             subject.spec().name.value, subject.describe(path.witness),
                             failure.value("message", "")),
                 subject.locate(failure), "leave those calls out with `dims` or `requires`"});
}

}  // namespace

std::vector<Variant> assemble(const Subject& subject, std::vector<Lowering>& lowerings,
                              Diagnostics& warnings) {
  std::stable_sort(lowerings.begin(), lowerings.end(), comes_before);
  const Case& where = subject.where();
  const std::string labels = where.labels.empty() ? "" : "[" + join(where.labels, ",") + "]";
  std::vector<Variant> all;
  std::set<std::string> reported;
  size_t ordinal = 0;
  for (Lowering& lowering : lowerings) {
    std::vector<Variant> variants = std::move(lowering.variants());
    if (const std::optional<Json>& failure = lowering.refusal()) {
      report_refusal(subject, lowering.path(), *failure, reported, warnings);
      variants = {{.name = "refused",
                   .guard = lowering.path().conditions(),
                   .refusal = refusal_text(lowering, *failure)}};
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

}  // namespace precast::frontend::function

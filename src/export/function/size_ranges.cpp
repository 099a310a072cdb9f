#include "export/function/size_ranges.hpp"

#include "compiler/schedule/deciding_size.hpp"
#include "export/function/fusion.hpp"
#include "export/function/levels.hpp"
#include "expr/reasoning.hpp"

namespace precast::exporter::function {
namespace {

Expr at_most(const Expr& size, int64_t limit) {
  return Expr::make(expr::Op::less_equal, {size, Expr::integer(limit)});
}

void add_guard(Path& path, const Expr& condition) {
  if (!contains(path.conditions(), condition)) path.guards.push_back({condition});
}

bool is_impossible(const FunctionCase& function_case, const Path& path, const Expr& condition) {
  Exprs conditions = path.conditions();
  conditions.push_back(condition);
  return find_call(function_case, conditions, path.sample).status ==
         expr::Search::Status::impossible;
}

// A limit on a size such as `B * T` usually limits `T` too, which the compiler can use.
void add_upper_limit(const FunctionCase& function_case, Path& path, const Expr& size,
                     int64_t limit) {
  add_guard(path, at_most(size, limit));
  for (const expr::Variable& variable : expr::variables_in(size)) {
    if (variable.type != expr::Type::integer) continue;
    const Expr implied = at_most(Expr::of(variable), limit);
    if (is_impossible(function_case, path, expr::negation(implied))) add_guard(path, implied);
  }
}

// Doubles the variables of a size in turn, as long as the call is a declared one and the size is at
// most `most`. Returns their values.
expr::Values grown_values(const FunctionCase& function_case, const Path& path, const Expr& size,
                          int64_t most) {
  expr::Values values = path.sample;
  expr::Values grown;
  const Expr stays = expr::all_of({expr::all_of(function_case.domain()), at_most(size, most)});
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const expr::Variable& variable : expr::variables_in(size)) {
      if (variable.type != expr::Type::integer) continue;
      const int64_t value = std::get<int64_t>(values.at(variable.name));
      values[variable.name] = 2 * std::clamp<int64_t>(value, 1, most);
      const bool fits = value < most && expr::holds_at(stays, values);
      if (!fits) values[variable.name] = value;
      has_grown |= fits;
      grown[variable.name] = values[variable.name];
    }
  }
  return grown;
}

// The last of the manifest's examples that takes the path is its typical call.
void prefer_examples(const FunctionCase& function_case, Path& path) {
  for (const manifest::Example& example : function_case.spec().examples) {
    if (!example_on_path(function_case, example, path)) continue;
    for (const auto& [name, value] : example.integers()) path.typical[name] = value;
  }
}

}  // namespace

std::vector<Path> split_by_size(const FunctionCase& function_case, const Path& path) {
  if (!function_case.spec().fuses || path.trace->rejection) return {path};
  const auto [size, limits] = compiler::deciding_size(graph_of(function_case, path));
  std::vector<Path> parts;
  for (size_t i = 0; i <= limits.size(); ++i) {
    Path part = path;
    if (i > 0) add_guard(part, expr::negation(at_most(size, limits[i - 1])));
    if (i < limits.size()) add_upper_limit(function_case, part, size, limits[i]);
    const expr::Search call = limits.empty()
                                  ? expr::Search{expr::Search::Status::found, path.sample}
                                  : find_call(function_case, part.conditions(), path.sample);
    if (call.status == expr::Search::Status::impossible) continue;
    if (!call.has_found()) return {path};
    part.sample = call.values;
    if (!limits.empty())
      part.typical = grown_values(function_case, part, size,
                                  i < limits.size() ? limits[i] : 16 * limits.back());
    prefer_examples(function_case, part);
    parts.push_back(std::move(part));
  }
  return parts;
}

}  // namespace precast::exporter::function

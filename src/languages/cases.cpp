#include "languages/cases.hpp"

#include <fmt/format.h>

namespace precast::languages {
namespace {

using expr::Op;

std::vector<Case> split_by_axis(const std::vector<Case>& cases, const manifest::Axis& axis) {
  std::vector<Case> product;
  for (const Case& parent : cases) {
    for (const std::vector<expr::Value>& row : axis.rows) {
      Case& child = product.emplace_back(parent);
      for (size_t column = 0; column < row.size(); ++column) {
        const std::string& name = axis.names[column].value;
        const Expr value = Expr::literal(row[column]);
        child.guard.push_back(Expr::make(Op::equal, {child.scope.at(name), value}));
        child.labels.push_back(fmt::format("{}={}", name, value.text()));
        child.scope[name] = value;
      }
    }
  }
  return product;
}

std::vector<Case> split_by_presence(const std::vector<Case>& cases, const Parameter& pointer) {
  const Expr is_absent = Expr::make(Op::is_none, {Expr::of(pointer.variable())});
  expr::Variable present = pointer.variable();
  present.may_be_null = false;

  std::vector<Case> product;
  for (const Case& parent : cases) {
    Case& with = product.emplace_back(parent);
    with.guard.push_back(Expr::make(Op::logical_not, {is_absent}));
    with.scope[pointer.name] = Expr::of(present);

    Case& without = product.emplace_back(parent);
    without.guard.push_back(is_absent);
    without.labels.push_back(pointer.name + "=None");
    without.scope[pointer.name] = Expr::literal(std::monostate{});
  }
  return product;
}

}  // namespace

std::vector<Case> list_cases(const manifest::EntryPoint& entry) {
  std::vector<Case> cases{{{}, {}, manifest::general_scope(entry)}};
  if (entry.kernel != nullptr) {
    for (const manifest::Axis& axis : entry.kernel->axes) cases = split_by_axis(cases, axis);
  }
  for (const Parameter& parameter : entry.program.parameters) {
    if (parameter.is_optional) cases = split_by_presence(cases, parameter);
  }
  return cases;
}

}  // namespace precast::languages

// The syntax tree of an expression. It is parsed once, and resolved again for each set of
// constants.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "expr/expr.hpp"
#include "expr/tokens.hpp"

namespace precast::expr {

struct Syntax {
  Op op = Op::literal;
  std::vector<Syntax> operands{};
  Value value{};
  // The literals `true` and `false` have a name too, because a variable of that name overrides
  // them.
  std::string name{};
  Location location{};
  size_t node_count = 1;
  size_t height = 0;
};

// These throw Error.
Syntax parse(const Text& text, Dialect dialect = Dialect::python);
// Parses expressions separated by commas, with or without brackets around the whole list.
std::vector<Syntax> parse_list(const Text& text, Dialect dialect = Dialect::python);

// Parses the output of `Expr::text()`, which may be longer than a user is allowed to write.
Syntax parse_printed(const Text& text);

Strings names_in(const Syntax& syntax);

using Scope = std::map<std::string, Expr>;

// These look up names, check types and fold constants. They throw Error.
Expr resolve(const Syntax& syntax, const Scope& scope);
Expr resolve_condition(const Syntax& syntax, const Scope& scope);
Expr resolve_integer(const Syntax& syntax, const Scope& scope);
Value resolve_constant(const Syntax& syntax, const Scope& scope);
bool can_resolve(const Syntax& syntax, const Scope& scope);

}  // namespace precast::expr

#pragma once

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <bit>
#include <cmath>

#include "expr/syntax.hpp"
#include "languages/registry.hpp"

namespace precast::testing {

using expr::Expr;

// Parses an expression over the i32 variables n and m.
inline Expr expression(const std::string& text) {
  expr::Scope scope;
  for (const char* name : {"n", "m"})
    scope[name] = Expr::of({.name = name, .lowest = INT32_MIN, .highest = INT32_MAX});
  return expr::resolve(expr::parse(Text::standalone("test", text)), scope);
}

// Returns what the tool would print for the Error that `work` throws.
template <typename Work>
std::string report_of(const Work& work) {
  Diagnostics problems;
  problems.attempt(work);
  return join(map_to_strings(problems.all(), [](const Diagnostic& d) { return render(d); }), "");
}

}  // namespace precast::testing

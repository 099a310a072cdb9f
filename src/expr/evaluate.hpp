#pragma once

#include <map>
#include <string>

#include "expr/expr.hpp"

namespace precast::expr {

// A u64 is given as the int64_t with the same bits.
using Values = std::map<std::string, Value>;

struct Evaluation {
  Value value;
  std::string fault;  // such as "divides by zero"; the value then means nothing
};

// Computes the same result as generated code. Every variable that is reached must have a value.
Evaluation evaluate(const Expr& e, const Values& values);

}  // namespace precast::expr

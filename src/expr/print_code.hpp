// Prints expressions as C code that calls the functions of runtime/arithmetic.h.
#pragma once

#include <functional>
#include <string>

#include "expr/expr.hpp"

namespace precast::expr {

struct CodeNames {
  std::function<std::string(const Variable&)> variable;  // gives the code that reads a variable
  std::string fault;                                     // code of type `RtFault*`
};

// The code has type bool, int64_t or double, and uint64_t for a pointer.
std::string to_code(const Expr& e, const CodeNames& names);
std::string integer_code(int64_t value);

}  // namespace precast::expr

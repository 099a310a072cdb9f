// Turns "the first variant whose guard holds" into tests that are each made once.
//
// Neighbours that start with the same condition share it, and neighbours that compare one parameter
// with different constants become a switch. The choice is always that of a linear search.
#pragma once

#include <vector>

#include "program/program.hpp"

namespace precast {

// A longer run of conditions, as a function with many weights has, is one `test_all`.
constexpr size_t most_nested_tests = 64;

struct Decision;
// Tried in order, until one takes a variant.
using Decisions = std::vector<Decision>;

struct Decision {
  enum class Kind { take, test, test_all, select };
  struct Branch {
    int64_t value;
    Decisions then;
  };

  Kind kind;
  const Variant* variant = nullptr;  // take
  Expr subject{};                    // the condition to test, or the integer to select on
  Exprs conditions{};                // test_all, in order
  Decisions then{};                  // test and test_all
  std::vector<Branch> branches{};    // select
};

Decisions build_decision_tree(const std::vector<Variant>& variants);

}  // namespace precast

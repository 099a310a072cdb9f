// Turns "the first variant whose guard holds" into tests that are each made once.
//
// Adjacent variants whose guards start with the same condition share its test. Those that compare
// one parameter with different constants become a switch. The tree always chooses the same variant
// as testing each guard in order would.
#pragma once

#include <vector>

#include "program/program.hpp"

namespace precast {

// A longer list of conditions becomes one `test_all`. A function with many weights has such a list.
constexpr size_t most_nested_tests = 64;

struct Decision;
// These are tried in order, until one of them chooses a variant.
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

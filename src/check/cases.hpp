// Chooses the calls that test an entry point: its examples, and for each variant some that take it.
#pragma once

#include "expr/evaluate.hpp"
#include "manifest/entry_points.hpp"
#include "program/outline.hpp"

namespace precast::check {

// How much one call may cost.
struct Budget {
  double blocks = 0;
  double elements = 0;    // of one tensor, or of all that the blocks loop over
  bool is_quick = false;  // one small case for each variant, and no more
};

struct Subject {
  const manifest::EntryPoint* declared;
  const Program* program;
  const std::vector<Route>* routes;
  expr::Values device_facts;
};

struct Case {
  expr::Values values;  // a pointer is 0, or some bytes past `aligned_address`
  size_t route;
};

constexpr int64_t aligned_address = int64_t{1} << 32;

struct Plan {
  std::vector<Case> cases;
  std::map<size_t, std::string> obstacles;  // by route, for those with no case
  size_t examples_left_out = 0;
};

// Throws Error if an example is not a call that the entry point accepts.
Plan plan_cases(const Subject& subject, const Budget& budget);

// The example, with aligned pointers and ordinary values for what it leaves open. Throws Error.
Case case_of_example(const Subject& subject, const manifest::Example& example);

// Such as "n=2357, bias=NULL, x+4", where x lies four bytes past an aligned address.
std::string describe(const Program& program, const expr::Values& values);

}  // namespace precast::check

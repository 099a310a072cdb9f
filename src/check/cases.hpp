// Chooses the calls that test an entry point: its examples, and a few calls for each variant.
#pragma once

#include "expr/evaluate.hpp"
#include "manifest/entry_points.hpp"
#include "program/outline.hpp"

namespace precast::check {

// How much one call may cost.
struct Budget {
  double blocks = 0;
  double elements = 0;    // of one tensor, or the total that all blocks loop over
  bool is_quick = false;  // one small case for each variant, and no more
};

// An entry point, as it was built for one device.
struct BuiltEntry {
  const manifest::EntryPoint* declared;
  const Program* program;
  const std::vector<VariantOutline>* variants;
  expr::Values device_facts;
};

struct Case {
  expr::Values values;  // a pointer is 0, or some bytes past `aligned_address`
  size_t variant;       // its index in `BuiltEntry::variants`
};

constexpr int64_t aligned_address = int64_t{1} << 32;

struct Plan {
  std::vector<Case> cases;
  std::map<size_t, std::string> obstacles;  // why a variant has no case, by its index
  size_t examples_left_out = 0;
};

// Throws Error if an example is not a call that the entry point accepts.
Plan plan_cases(const BuiltEntry& built, const Budget& budget);

// The example, with aligned pointers and default values for the parameters that it leaves out.
// Throws Error.
Case case_of_example(const BuiltEntry& built, const manifest::Example& example);

// Such as "n=2357, bias=NULL, x+4", where x lies four bytes past an aligned address.
std::string describe(const Program& program, const expr::Values& values);

}  // namespace precast::check

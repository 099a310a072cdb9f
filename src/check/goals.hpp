// Test goals: the values that are likeliest to show a bug. A variant's guard may not allow them, so
// the planner tries values nearby.
#pragma once

#include "check/cases.hpp"

namespace precast::check {

enum class Style {
  odd,    // a few whole blocks and a partial one, at misaligned addresses
  large,  // up to the limit of the variant's guard, in multiples of 16
  smallest,
  plain,  // for the parameters that an example leaves out
};

// Every parameter gets a different value, so the test fails if two of them are swapped.
expr::Values goal_values(const BuiltEntry& built, const VariantOutline& variant, Style style);

// Values to try for the parameter `name`, with the best first.
std::vector<int64_t> values_near(const std::string& name, int64_t goal, int64_t present,
                                 const Exprs& conditions, Style style);

}  // namespace precast::check

// The values that would make a telling test, and the nearest ones that conditions allow.
#pragma once

#include "check/cases.hpp"

namespace precast::check {

enum class Style {
  odd,    // a few blocks and a part of one, at misaligned addresses
  large,  // as far as the variant's guard goes, in multiples of 16
  least,
  plain,  // for what an example leaves open
};

// Every parameter gets a value of its own, so that two which are swapped show.
expr::Values wished_values(const Subject& subject, const Route& route, Style style);

// Others that `name` might take, of which the best come first.
std::vector<int64_t> alternatives(const std::string& name, int64_t wish, int64_t present,
                                  const Exprs& conditions, Style style);

}  // namespace precast::check

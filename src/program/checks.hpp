// What makes a call an invalid argument. Generated code and `explain` both work from these lists.
#pragma once

#include <vector>

#include "program/program.hpp"

namespace precast {

// Made before a variant is chosen.
std::vector<Check> dimension_checks(const Program& program);

// The sizes of a step must not be negative, even where they would give an empty grid.
std::vector<Check> size_checks(const Step& step);
Check size_check(const Temporary& temporary);
// Made only if the grid is not empty.
std::vector<Check> argument_checks(const Launch& launch);

// Whether a C parameter goes to the kernel as it is, with no conversion.
bool is_passed_whole(const ValueArgument& argument);
// A subject for messages: "stride (2 * n)", or just "n".
std::string subject_of(const std::string& name, const Expr& value);
std::string grid_subject(const Launch& launch, size_t axis);

}  // namespace precast

// The checks of a call's arguments. Generated code and `precast explain` both use these lists.
#pragma once

#include <vector>

#include "program/program.hpp"

namespace precast {

// These run before a variant is chosen.
std::vector<Check> dimension_checks(const Program& program);

// The sizes of a step must not be negative, even where they would give an empty grid.
std::vector<Check> size_checks(const Step& step);
Check size_check(const Temporary& temporary);
// These run only if the grid is not empty.
std::vector<Check> argument_checks(const Launch& launch);
std::vector<Check> argument_checks(const Call& call);

// Whether a C parameter goes to the kernel as it is, with no conversion.
bool is_passed_whole(const ValueArgument& argument);
// The name of a value in a message: "stride (2 * n)", or just "n".
std::string subject_of(const std::string& name, const Expr& value);
std::string grid_subject(const Launch& launch, size_t axis);

}  // namespace precast

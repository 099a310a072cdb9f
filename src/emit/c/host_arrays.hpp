// The code that reads a function's host arrays, before its variant is chosen.
#pragma once

#include "emit/c/code.hpp"

namespace precast::emit {

// Defines `PREFIX_read_arrays`, which fills in the readings of an argument struct.
void write_host_array_reader(const Program& program, const std::string& prefix, CodeWriter& out);
// These checks follow those of the domain.
void write_host_array_checks(const Program& program, CodeWriter& out);

}  // namespace precast::emit

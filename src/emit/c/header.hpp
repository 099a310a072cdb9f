#pragma once

#include <string>

#include "program/program.hpp"

namespace precast::emit {

// NAME.h. It does not depend on the variants, so it is the same with and without kernels.
std::string emit_header(const Library& library);

}  // namespace precast::emit

// The source of a Python package's `_native`: the shipped module, and the tables that it reads.
#pragma once

#include "emit/bindings/interface.hpp"

namespace precast::bindings {

std::string python_extension(const Library& library, const std::vector<Interface>& entries);

}  // namespace precast::bindings

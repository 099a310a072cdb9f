// Has the compiler instantiate a kernel, and say which symbol it is and what types it takes. It
// says so in the template arguments of an empty kernel, which is then left out of the binary.
#pragma once

#include "base/json.hpp"
#include "languages/cuda/declaration.hpp"

namespace precast::frontend::cuda {

// What follows the user's source. Throws Error.
std::string probe_source(const std::string& name, const Declaration& declaration,
                         const Json& constants);

// "function", and "parameters" with "name", "type", "is_pointer", "is_const" and "alignment". A
// type that signatures lack is null. Throws Error.
Json read_probe(std::string_view cubin, const Declaration& declaration);

}  // namespace precast::frontend::cuda

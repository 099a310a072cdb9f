// The functions that a library gains for its bindings. Each entry point has a checker:
//
//   int ops_rt_NAME_tensors(int device, RtTensor* tensors, int64_t* dimensions, scalars...);
//
// It holds the tensors against the manifest, and fills in the dimensions that their shapes give.
#pragma once

#include "emit/bindings/interface.hpp"

namespace precast::bindings {

// For the end of the library's source. Empty if no binding calls them.
std::string checker_definitions(const Library& library);
// One to a line, for C++ in which `tensor_type` has the layout of RtTensor.
std::string checker_declarations(const Library& library, std::string_view tensor_type);

}  // namespace precast::bindings

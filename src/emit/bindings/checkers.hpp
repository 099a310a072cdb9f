// The extra functions that a library exports for its bindings. Each entry point has a checker:
//
//   int ops_rt_NAME_tensors(int device, RtTensor* tensors, int64_t* dimensions, scalars...);
//
// It checks the tensors against the manifest, and computes the dimensions from their shapes.
#pragma once

#include "emit/bindings/interface.hpp"

namespace precast::bindings {

// The definitions go at the end of the library's source. Empty if no binding calls them.
std::string checker_definitions(const Library& library);
// One C++ declaration on each line. `tensor_type` must have the layout of RtTensor.
std::string checker_declarations(const Library& library, std::string_view tensor_type);

}  // namespace precast::bindings

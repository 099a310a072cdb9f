// A model's table of weights, and the functions that open and close it.
#pragma once

#include "emit/c/code.hpp"

namespace precast::emit {

void write_models(const Library& library, CodeWriter& out);
// For a method's call, once it has found its device.
void write_model_check(const Program& method, CodeWriter& out);
// The function by which `open` runs a job of the preparing Program.
void write_preparing_function(const Program& program, const std::string& prefix, CodeWriter& out);

}  // namespace precast::emit

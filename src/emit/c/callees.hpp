// The functions through which a step calls a callback or another entry point.
#pragma once

#include "emit/c/code.hpp"

namespace precast::emit {

// The name of a function with the parameters `(RtCall* call, void** operands, bool is_query)`.
// The operands are stored as a kernel's parameters are.
std::string callee_function(const Call& call);

// Whether the library needs runtime/callees.h.
bool has_callees(const Library& library);

// Defines each such function that a step uses, and the functions that set the callbacks.
void write_callees(const Library& library, CodeWriter& out);

}  // namespace precast::emit

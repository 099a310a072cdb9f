// A draft becomes a compile request, and the answer becomes a Variant that has been held against
// its binary.
#pragma once

#include "frontend/triton/drafts.hpp"

namespace precast::frontend::triton {

// What must hold for the draft's hints to be true of a call.
Exprs hint_conditions(const Draft& draft);

Json compile_request(const Draft& draft, const DraftContext& context, bool uses_hints);

struct Compiled {
  Variant variant;  // with neither name nor guard
  uint32_t shared_bytes;
  std::string excess;  // the limit of the target that it exceeds, or empty
};

// Throws Error if the binary is not what the launcher expects, or writes to a `*const` pointer.
Compiled read_compiled(const Json& answer, const Draft& draft, const DraftContext& context);

}  // namespace precast::frontend::triton

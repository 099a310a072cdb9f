// Says which kernel a failed compile job was for, and where the user's code for it is.
#pragma once

#include "messages/trace.hpp"

namespace precast::languages::triton {

// For a `[kernel]`, with the place of its definition.
messages::Problem explain_for_kernel(messages::Problem problem, const std::string& name,
                                     const messages::Place& definition);
messages::Problem explain_for_launch(messages::Problem problem,
                                     const messages::trace::KernelCall& launch, bool is_generated);

}  // namespace precast::languages::triton

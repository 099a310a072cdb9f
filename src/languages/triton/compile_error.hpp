// Adds the kernel's name and its source location to the problem of a failed compile job.
#pragma once

#include "messages/trace.hpp"

namespace precast::languages::triton {

// `definition` is where the `[kernel]`'s Python function is defined.
messages::Problem explain_for_kernel(messages::Problem problem, const std::string& name,
                                     const messages::Place& definition);
messages::Problem explain_for_launch(messages::Problem problem,
                                     const messages::trace::KernelCall& launch, bool is_generated);

}  // namespace precast::languages::triton

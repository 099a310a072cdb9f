// Says which kernel a failed compile job was for, and where the user's code for it is.
#pragma once

#include "base/json.hpp"

namespace precast::frontend::triton {

// Takes a compile job's error, and returns one for `error_from_worker`. Each of `definition` and
// `launch` has the kernel's "name" and a place. `launch` is a step of a trace.
Json error_of_kernel(Json error, const Json& definition);
Json error_of_launch(Json error, const Json& launch);

}  // namespace precast::frontend::triton

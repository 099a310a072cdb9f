// The Program that `open` runs to prepare a model's weights. It has a variant for each job.
#pragma once

#include "export/function/function_case.hpp"

namespace precast::exporter::function {

// `method` is any method of the model. Throws Error.
Program preparing_program(const manifest::FunctionSpec& method, WeightPlan& plan,
                          const Request& request, worker::JobRunner& runner, Diagnostics& warnings);

}  // namespace precast::exporter::function

// The bodies of Triton kernels. Each function returns the number of programs to launch.
#pragma once

#include "compiler/codegen/library.hpp"

namespace precast::compiler {

// Defines `tile`. An NPU has few cores, so there each program takes one tile after another.
void begin_programs(Source& source, const Index& count);

// The term that does not change a reduction's result.
std::string identity_text(const Value& reduction);
std::string reduce_tile(const Source& source, const Value& reduction, const std::string& tile,
                        size_t dimension, bool keeps_dimension);

// These are generated from the nest alone.
Index write_pointwise(Source& source);
Index write_reduction(Source& source);
Index write_scan(Source& source);
Index write_table(Source& source);

// For a matmul, a convolution, an attention or a sort.
Index write_from_library(Source& source, const Library& library);

}  // namespace precast::compiler

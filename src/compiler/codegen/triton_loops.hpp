// The bodies of Triton kernels.
#pragma once

#include "compiler/codegen/library.hpp"

namespace precast::compiler {

// Defines `tile`. In a persistent kernel, and on an NPU, each program takes one tile after another.
// What `begin_tile` writes may run before the previous kernel has ended.
void begin_programs(Source& source, const std::function<void()>& begin_tile = {});

// The term that does not change a reduction's result.
std::string identity_text(const Value& reduction);
std::string reduce_tile(const Source& source, const Value& reduction, const std::string& tile,
                        size_t dimension, bool keeps_dimension);

// These are generated from the nest alone.
void write_pointwise(Source& source);
void write_reduction(Source& source);
void write_scan(Source& source);
void write_table(Source& source);

// For a matmul, a convolution, an attention or a sort.
void write_from_library(Source& source, const Library& library);

}  // namespace precast::compiler

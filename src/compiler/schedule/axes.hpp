// Joins a nest's axes into one for each role, in the order in which they walk through memory.
#pragma once

#include "compiler/loops/nest.hpp"

namespace precast::compiler {

constexpr size_t role_count = 5;

struct AxisOrder {
  bool is_transposing =
      false;  // a pointwise nest loads along its rows, and stores along its columns
  bool has_aligned_runs =
      false;  // the largest load reads aligned runs of 4 elements along the rows
};

// With `is_flattened`, all axes of a pointwise nest become its columns.
AxisOrder join_axes(Nest& nest, bool is_flattened);

// Whether one flat position is enough to address everything in a pointwise nest.
bool is_flat(const Nest& nest);

}  // namespace precast::compiler

// Chooses the recorded calls that become a table's examples, and the inputs of its tests.
#pragma once

#include "record/draft.hpp"
#include "record/fit.hpp"

namespace precast::record {

// Whether random inputs may be invalid for these calls, because they have indices, or an integer
// whose meaning is unknown.
bool needs_recorded_inputs(const Table& table, const Calls& calls);

// Sets the draft's `examples`, and its `saved_inputs` to `saved_path` if tests should use them.
// Only calls that the table accepts are chosen.
void choose_examples(Draft& draft, const Table& table, const Calls& calls,
                     const std::string& saved_path);

}  // namespace precast::record

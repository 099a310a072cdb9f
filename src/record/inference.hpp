// Drafts a table from recorded calls alone. What the calls cannot show comes from trial.hpp.
#pragma once

#include "record/draft.hpp"

namespace precast::record {

// The calls are those of one Group. Throws Error if a name cannot be written in a manifest.
Draft infer_table(const std::string& python, const Calls& calls);

// Says what the draft's ranges and fixed sizes rest on.
Strings guesses_about_sizes(const Draft& draft);

}  // namespace precast::record

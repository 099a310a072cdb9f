// The folder `recorded/NAME` of one table: its calls, and the content of the tensors that are
// saved.
//
// A later recording adds to these calls. `precast test` and `tune` take their inputs from them.
#pragma once

#include "base/files.hpp"
#include "record/calls.hpp"

namespace precast::record {

using messages::record::SavedCalls;

// Relative to the manifest's folder.
fs::path saved_calls_path(const std::string& table);

// Returns nothing if there is no such file. Throws Error if it is damaged, or of a newer version.
std::optional<SavedCalls> read_saved_calls(const fs::path& path);

// Keeps the content of only the last few saved calls, so that the folder does not grow for ever.
void limit_saved_content(Calls& calls);

// Copies the content that is new from the folder `watched`, and removes what no call names any
// more.
void write_saved_calls(const fs::path& path, SavedCalls saved, const fs::path& watched);

}  // namespace precast::record

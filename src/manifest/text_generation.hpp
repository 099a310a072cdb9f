// The methods that `task = "text-generation"` gives a model.
#pragma once

#include "manifest/document.hpp"

namespace precast::manifest {

// The sizes that their signatures name. Only Python knows their values.
const Strings& text_model_sizes();

// Returns the table of the methods, with what the user's own table, which may be null, changes.
// Throws Error.
Node text_methods(const Node& task, const Node* changes);

}  // namespace precast::manifest

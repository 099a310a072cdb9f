// The project that `precast init --model` writes.
#pragma once

#include <map>
#include <string>

#include "base/files.hpp"

namespace precast::cli {

// Returns the text of each file by its name. A model's folder is relative to `directory`.
std::map<std::string, std::string> model_starter(const std::string& model,
                                                 const fs::path& directory,
                                                 const fs::path& destination);

}  // namespace precast::cli

// Finds the configs and the checkpoints of a manifest's models.
//
// The config of a model from a hub is fetched once, and kept in precast-models.json with its
// commit. Later builds need no network, and do not change when the hub does.
#pragma once

#include "base/console.hpp"
#include "build/project.hpp"

namespace precast::build {

struct FoundModel {
  std::string config;
  std::optional<fs::path> folder{};  // unless it is on the hub
};

// Looks up a name as `pretrained` does, and pins nothing. A folder is relative to `base`.
FoundModel find_model(const std::string& name, const fs::path& base);

// Fills in each model's `config`. Returns the files that they come from, relative to the project.
Strings read_model_configs(const Project& project, Console& console);

// Also fills in each model's `checkpoint_path`, and fetches the weights of a model from a hub.
void find_checkpoints(const Project& project, Console& console);

}  // namespace precast::build

// Finds the configs and the checkpoints of a manifest's models.
//
// The config of a model from a hub is fetched once, and kept in precast-models.json with its
// commit. Later builds need no network, and do not change when the hub does.
#pragma once

#include "base/console.hpp"
#include "build/session.hpp"

namespace precast::build {

struct FoundModel {
  std::string config;
  std::optional<fs::path> folder{};  // unless it is on the hub
};

// Looks up a name as `pretrained` does, and pins nothing. A folder is relative to `base`.
FoundModel find_model(const std::string& name, const fs::path& base);

// Fills in each model's `config`. Returns the files that they come from, relative to the project.
Strings read_model_configs(const Project& project, Console& console);

// Fills in the `sizes` and the `type` of each model that generates text. It needs their configs.
void measure_text_models(const Project& project, worker::JobRunner& runner);

// Does both, and also fills in each model's `checkpoint_path`, and fetches the weights of a model
// from a hub.
void find_checkpoints(const Project& project, const SessionOptions& options, Console& console);

}  // namespace precast::build

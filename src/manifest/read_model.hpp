// Reads a [model.NAME] table.
#pragma once

#include "manifest/document.hpp"
#include "manifest/entry_points.hpp"

namespace precast::manifest {

// Adds a function to the manifest for each of the model's methods. Throws Error.
std::shared_ptr<ModelSpec> read_model(const Node& table, Manifest& manifest);

// Throws Error if an entry point has the name of a model's type, or of one of its functions.
void check_model_names(const Manifest& manifest, const std::vector<EntryPoint>& entries);

// A config of transformers has "architectures" instead.
inline bool is_config_of_timm(std::string_view config) {
  return config.find(R"("architecture")") != std::string_view::npos;
}

}  // namespace precast::manifest

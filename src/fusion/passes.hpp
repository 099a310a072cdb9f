// Attach, fuse and expand: from a trace's tile operations to the source of kernels.
#pragma once

#include <functional>

#include "fusion/graph.hpp"
#include "program/target.hpp"
#include "worker/jobs.hpp"

namespace precast::fusion {

struct Options {
  messages::fusion::TileTarget target;
  Strings template_files{};  // the user's own
  fs::path project{};
  std::map<std::string, std::string> tuned_templates{};  // a template's id, by site
  std::function<void(const std::string&)> dump{};        // gets the graph after each pass
};

messages::fusion::TileTarget gpu_target(const Target& target, std::string_view backend);
messages::fusion::TileTarget ascend_target();

struct Launch {
  const messages::trace::Step* step;  // of the group's lead
  // The rest is empty for a foreign step.
  std::string name{};    // shared by launches of the same text
  std::string site{};    // how the tuning file names this launch
  Strings candidates{};  // the ids of the templates that could write it
  messages::fusion::Kernel kernel{};

  [[nodiscard]] bool is_foreign() const { return name.empty(); }
  [[nodiscard]] std::optional<messages::Place> place() const;
};

// Runs the three passes. The launches point into the graph's steps. Throws Error.
std::vector<Launch> lower(Graph graph, const Options& options, worker::JobRunner& runner);

// The import statements that the source of these kernels needs.
Strings imports_of(const std::string& text);

}  // namespace precast::fusion

// Attach, fuse and expand: from a trace's tile operations to the source of kernels.
#pragma once

#include <functional>

#include "fusion/graph.hpp"
#include "program/target.hpp"
#include "worker/jobs.hpp"

namespace precast::fusion {

struct Options {
  Json target;          // as `gpu_json` or `ascend_json` gives it
  Strings templates{};  // files that register more
  fs::path project{};
  // A template's id by the name of a launch, for those that were tuned.
  Json preferred = Json::object();
  std::function<void(const std::string&)> dump{};
};

Json gpu_json(const Target& target, std::string_view backend);
Json ascend_json();

struct Launch {
  const Json* step;  // that leads it
  // The rest is empty for a foreign step.
  std::string name{};  // shared by launches of the same text
  std::string site{};  // as the tuning file names it
  Strings candidates{};
  Json kernel{};  // its "text", "parameters", "grid", "options" and "uses_dot"
};

// They point into the trace. Throws Error.
std::vector<Launch> lower(const Json& trace, const Options& options, worker::JobRunner& runner);

// What the text needs.
Strings imports_of(const std::string& text);

}  // namespace precast::fusion

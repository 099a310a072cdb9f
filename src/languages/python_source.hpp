// What all front ends that run in a Python worker say to it, and how its failures are reported.
#pragma once

#include "base/files.hpp"
#include "base/json.hpp"
#include "manifest/manifest.hpp"

namespace precast::frontend {

Json reference_json(const manifest::Reference& reference);
Json target_json(const Target& target);

// Throws Error if the reference names a file that is not there.
void check_source_exists(const manifest::Reference& reference, const fs::path& project);

// The place that a worker named with "file", "line" and "column", or else `fallback`.
Location location_in_python(const Json& place, const fs::path& project, const Location& fallback);

struct FailureContext {
  std::string name;  // of the manifest's table
  const manifest::Reference* source;
  const Target* target;
  fs::path project;
  std::string_view kind = "kernel";
};

Error error_from_worker(const Json& error, const FailureContext& context);

}  // namespace precast::frontend

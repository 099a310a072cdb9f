// Encodes the user's source and the target for a request, and turns a job's problem into an Error.
#pragma once

#include "base/files.hpp"
#include "base/json.hpp"
#include "manifest/manifest.hpp"

namespace precast::languages {

messages::Reference encode_reference(const manifest::Reference& reference);
messages::Target encode_target(const Target& target);

// Throws Error if the reference names a file that is not there.
void check_source_exists(const manifest::Reference& reference, const fs::path& project);

// Returns the location of the place that a worker reported, or `fallback` if there is none.
Location location_in_python(const std::optional<messages::Place>& place, const fs::path& project,
                            const Location& fallback);

struct FailureContext {
  std::string name;  // the name of the manifest's table
  const manifest::Reference* source;
  const Target* target;
  fs::path project;
  std::string_view kind = "kernel";
};

Error error_from_worker(const messages::Problem& problem, const FailureContext& context);

}  // namespace precast::languages

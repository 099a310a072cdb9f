// Runs the compiler, with what it needs from outside: the kernel library and users' templates.
#pragma once

#include "compiler/compiler.hpp"
#include "program/target.hpp"
#include "worker/jobs.hpp"

namespace precast::exporter {

struct Generation {
  compiler::TileTarget target;
  Strings template_files{};  // the user's own
  fs::path project{};
  std::map<std::string, std::string> tuned_templates{};  // a template's id, by site
  std::function<void(const std::string&)> dump{};        // gets the graph after each pass
  bool overlaps_launches = false;
  compiler::WeightJobs weight_jobs{};
};

const compiler::Library& kernel_library();
compiler::TileTarget gpu_tile_target(const Target& target, std::string_view backend,
                                     bool allows_tf32);
compiler::TileTarget ascend_tile_target();

// Adds to `storages` those that the compiler has added to the graph. Throws Error.
std::vector<compiler::Launch> generate_kernels(compiler::Graph graph,
                                               std::vector<messages::trace::Storage>& storages,
                                               const Generation& generation,
                                               worker::JobRunner& runner);

}  // namespace precast::exporter

// `precast record`: runs a script, and writes the calls that it makes into a manifest.
//
//   script -> calls -> groups -> inference -> trial -> merge
//   (Python watches)   (one for each table)   (the tracer and the compilers correct the draft)
#pragma once

#include "build/session.hpp"
#include "record/tables.hpp"

namespace precast::record {

struct Options {
  Strings functions{};
  Strings command{};
  messages::record::Device device = messages::record::Device::any;
  messages::record::Saving saving = messages::record::Saving::indices;
  bool runs_kernels = true;
};

struct Report {
  fs::path manifest{};  // empty if nothing was written
  std::vector<TableReport> tables{};
  Diagnostics problems{};
};

// `place` is the manifest or its folder, and need not exist. A problem with one function does not
// lose the calls of another. Throws Error for a problem that shows before the script runs.
Report record_calls(const fs::path& place, const Strings& targets, const Options& options,
                    const build::SessionOptions& session, Console& console);

}  // namespace precast::record

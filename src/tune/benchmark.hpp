// `precast bench`: times the built library at its examples, beside the Python that it came from.
#pragma once

#include "build/session.hpp"

namespace precast::tune {

struct BenchOptions {
  Strings entry_points{};
  bool is_cold = true;
};

// The GPU, its ceilings, and a row for each example. One that fails is added to `problems`.
Json run_benchmark(build::Project project, const BenchOptions& options,
                   const build::SessionOptions& session, Console& console, Diagnostics& problems);

// A heading, and then the cells of each row.
std::vector<Strings> benchmark_table(const Json& report);
// It needs no other file, and no script.
std::string benchmark_page(const Json& report);

}  // namespace precast::tune

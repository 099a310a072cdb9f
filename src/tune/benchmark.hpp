// `precast bench`: times the built library at its examples, beside the Python that it came from.
#pragma once

#include "build/session.hpp"
#include "messages/tune.hpp"

namespace precast::tune {

using messages::tune::BenchReport;
using messages::tune::BenchRow;
using messages::tune::Rate;

struct BenchOptions {
  Strings entry_points{};
  bool is_cold = true;
  bool is_locked = false;
};

// The report has a row for each example. An example that fails is added to `problems` instead.
BenchReport run_benchmark(build::Project project, const BenchOptions& options,
                          const build::SessionOptions& session, Console& console,
                          Diagnostics& problems);

// A heading, and then the cells of each row.
std::vector<Strings> benchmark_table(const BenchReport& report);
// Empty if no function was timed.
std::vector<Strings> kernel_table(const BenchReport& report);
// An HTML page that needs no other file and no script.
std::string benchmark_page(const BenchReport& report);

}  // namespace precast::tune

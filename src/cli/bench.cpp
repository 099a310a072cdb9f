#include <fmt/format.h>

#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace precast::cli {

ExitStatus run_bench(const Context& context, const tune::BenchOptions& options,
                     const fs::path& page) {
  Diagnostics problems;
  const tune::BenchReport report =
      tune::run_benchmark(build::open_project(context.directory, context.targets), options,
                          context.session, *context.console, problems);
  for (const Diagnostic& problem : problems.all()) context.console->report(problem);
  if (!page.empty()) write_file(page, tune::benchmark_page(report));
  if (context.wants_json) {
    Json json = messages::encode(report);
    json["ok"] = !problems.has_failed();
    print_json(json);
  } else {
    print_table(tune::benchmark_table(report), 0);
    if (const std::vector<Strings> kernels = tune::kernel_table(report); !kernels.empty()) {
      print_line("");
      print_table(kernels, 0);
    }
    print_line(fmt::format("On {}, with a {} cache. Shares are of its measured ceilings.",
                           report.gpu, report.cache));
  }
  return problems.status();
}

}  // namespace precast::cli

#include "cli/options.hpp"

namespace precast::cli {
namespace {

void add_cache_option(CLI::App& command, bool& is_cold) {
  const auto choose = [&is_cold](const std::string& state) { is_cold = state == "cold"; };
  command
      .add_option_function<std::string>("--cache", choose,
                                        "The state of the GPU's L2 cache (default: cold)")
      ->check(CLI::IsMember({"cold", "warm"}));
}

}  // namespace

void add_timing_commands(CLI::App& app, Arguments& in) {
  CLI::App* tune = add_compiling_command(
      app, "tune", "Time every candidate, and write precast-tuning.json", in.context);
  tune->add_option("entry_points", in.tune.entry_points,
                   "Only these (default: all that have examples)");
  tune->add_option("--prepare", in.tune.prepare, "Only compile, into this folder. It needs no GPU");
  tune->add_option("--measure", in.tune.measure,
                   "Only time what is in this folder. It needs no Python")
      ->excludes("--prepare")
      ->excludes("entry_points");
  add_cache_option(*tune, in.tune.timing.is_cold);
  tune->add_option("--timeout", in.tune.timing.seconds, "Seconds, after which a candidate has hung")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  tune->callback([&] { in.status = run_tune(in.context, in.tune); });

  CLI::App* bench = add_compiling_command(
      app, "bench", "Time entry points beside their Python originals", in.context);
  bench->add_option("entry_points", in.bench.entry_points,
                    "Only these (default: all that have examples)");
  add_cache_option(*bench, in.bench.is_cold);
  bench->add_flag("--locked", in.bench.is_locked, "Time the vendored binaries");
  bench->add_option("--html", in.folder, "Also write a page with plots");
  bench->callback([&] { in.status = run_bench(in.context, in.bench, in.folder); });
}

}  // namespace precast::cli

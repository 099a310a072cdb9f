#include "cli/options.hpp"

namespace precast::cli {
namespace {

void add_building_commands(CLI::App& app, Arguments& in) {
  CLI::App* build =
      add_compiling_command(app, "build", "Build the header and the libraries", in.context);
  build->add_option("-o,--out", in.build.out,
                    "The output folder (default: build, beside the manifest)");
  CLI::Option* sources_only = build->add_flag("--sources-only", in.build.is_sources_only,
                                              "Write source code instead of compiling it");
  build->add_flag("--no-kernels{false}", in.build.has_kernels,
                  "The same header, but only fallbacks run");
  build->add_option("--depfile", in.build.depfile, "Write the files read, for Make or Ninja");
  build->add_option("--stamp", in.build.stamp, "Touch this file, and make it the depfile's target");
  build->add_flag("--locked", in.build.is_locked, "Build from vendor/, with no Python")
      ->excludes(sources_only);
  build->add_option("--toolchain", in.build.toolchain.name,
                    "gnu, llvm or msvc (default: PRECAST_TOOLCHAIN, or CXX)");
  build->add_flag("--debug", in.build.toolchain.is_debug,
                  "Compile the launchers unoptimised, with symbols");
  build->add_flag("--coverage", in.build.toolchain.has_coverage,
                  "Instrument the launchers for gcov");
  add_survey_options(*build, in.context);
  build->get_option("--all")->excludes("--depfile")->excludes("--stamp");
  build->callback([&] { in.status = run_build(in.context, in.build); });

  CLI::App* vendor = add_worker_options(
      app.add_subcommand("vendor", "Write vendor/ and precast.lock, to build from with no Python"),
      in.context);
  vendor->add_option("--declarations", in.folder,
                     "For triton_aot_finalize: vendor the kernels in this file");
  vendor->callback([&] { run_vendor(in.context, in.folder); });

  CLI::App* check =
      app.add_subcommand("check", "Check declarations and drift, with no Python, compiler or GPU");
  add_survey_options(*check, in.context);
  check->add_flag("--packages", in.checks_packages,
                  "Also check the sources in installed packages, with Python");
  check->callback([&] { in.status = run_check(in.context, in.checks_packages); });
}

}  // namespace

void add_project_commands(CLI::App& app, Arguments& in) {
  CLI::App* init = app.add_subcommand("init", "Write a working starter project");
  init->add_option("folder", in.folder, "Where to write it (default: here)");
  const auto model = std::make_shared<std::string>();
  init->add_option("--model", *model, "Start from this model of the hub, or from this folder");
  init->callback([&in, model] { run_init(in.context, in.folder, *model); });

  app.add_subcommand("doctor", "Show what is installed, what is missing, and how to get it")
      ->callback([&] { in.status = run_doctor(in.context); });

  add_building_commands(app, in);

  CLI::App* inspect =
      add_compiling_command(app, "inspect", "List entry points and their variants", in.context);
  inspect->add_flag("--name", in.wants_name_only,
                    "Print only the library's name, and compile nothing");
  inspect->callback([&] { run_inspect(in.context, in.wants_name_only); });

  CLI::App* explain =
      add_compiling_command(app, "explain", "Show which variant a call takes, and why", in.context);
  explain->add_option("symbol", in.symbol, "An entry point, such as ops_matmul_bf16")->required();
  explain->add_option("values", in.assignments, "Its arguments, such as M=8 bias=NULL");
  explain->callback([&] { run_explain(in.context, in.symbol, in.assignments); });
}

}  // namespace precast::cli

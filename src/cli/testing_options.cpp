#include "cli/options.hpp"

namespace precast::cli {

void add_testing_commands(CLI::App& app, Arguments& in) {
  CLI::App* test =
      add_compiling_command(app, "test", "Check numbers, through the built library", in.context);
  test->add_option("entry_points", in.test.entry_points, "Only these (default: all)");
  add_device_option(*test, in.test.device, "With cpu, Triton's interpreter runs the kernels");
  test->add_flag("--locked", in.test.is_locked, "Test the vendored binaries");
  test->add_flag("--strict", in.is_strict, "Fail if anything is skipped or not reached");
  test->add_flag("--quick", in.test.is_quick, "Only one small case for each variant");
  test->add_option("--max-blocks", in.test.most_blocks, "The size of the largest case")
      ->check(CLI::PositiveNumber);
  test->add_option("--timeout", in.test.seconds, "Seconds for one case")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  test->add_option("--toolchain", in.test.toolchain.name, "As for build");
  add_survey_options(*test, in.context);
  test->get_option("--all")->excludes("entry_points");
  test->callback([&] { in.status = run_test(in.context, in.test, in.is_strict); });

  CLI::App* lint = app.add_subcommand("lint", "Find PyTorch computation in ModelNew.forward");
  lint->add_option("files", in.files, "Solutions in KernelBench's form")->required();
  lint->add_option("-t,--target", in.verify.target, "With ascend910b, also check its rules");
  lint->callback([&] { in.status = run_lint(in.context, in.files, in.verify.target); });

  CLI::App* verify = app.add_subcommand(
      "verify", "Check that a solution is pure, and equal to its task. This runs both files");
  verify->add_option("task", in.verify.task, "The file with Model")->required();
  verify->add_option("solution", in.verify.solution, "The file with ModelNew")->required();
  add_device_option(*verify, in.verify.device, "The default is the GPU, if there is one");
  verify->add_option("--timeout", in.verify.seconds, "Seconds for the solution")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  verify->add_option("--memory", in.verify.gibibytes, "GiB of host memory for the solution")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  verify->add_option("--tolerance", in.verify.tolerance, "In place of the dtype's own")
      ->check(CLI::NonNegativeNumber);
  verify->add_option("-t,--target", in.verify.target,
                     "With ascend910b, check its rules, and simulate its NPU");
  verify->callback([&] { in.status = run_verify(in.context, in.verify); });
}

}  // namespace precast::cli

// How commands and their options are spelled. Each group of commands has a file, NAME_options.cpp.
#pragma once

#include "cli/service_options.hpp"

namespace precast::cli {

// Lives as long as the parser, which writes into it.
struct Arguments {
  Context context;
  ExitStatus status = ExitStatus::success;
  fs::path folder{};
  build::BuildOptions build{};
  bool wants_name_only = false;
  bool checks_packages = false;
  std::string symbol{};
  Strings assignments{};
  Strings files{};
  compat::CompileOptions compile{};
  std::vector<fs::path> headers{};
  std::string prefix{};
  check::TestOptions test{};
  bool is_strict = false;
  check::VerifyOptions verify{};
  TuneOptions tune{};
  generate::Options generate{};
  std::vector<fs::path> tasks{};
  tune::BenchOptions bench{};
  std::string shell{};
};

template <typename Device>
void add_device_option(CLI::App& command, Device& device, const std::string& summary) {
  const auto choose = [&device](const std::string& name) {
    device = name == "cpu" ? check::DeviceKind::cpu : check::DeviceKind::gpu;
  };
  command.add_option_function<std::string>("--device", choose, summary)
      ->check(CLI::IsMember({"gpu", "cpu"}));
}

CLI::App* add_compiling_command(CLI::App& app, const std::string& name, const std::string& summary,
                                Context& context);
void add_survey_options(CLI::App& command, Context& context);

void add_project_commands(CLI::App& app, Arguments& in);
void add_testing_commands(CLI::App& app, Arguments& in);
void add_recording_command(CLI::App& app, Arguments& in);
void add_timing_commands(CLI::App& app, Arguments& in);
void add_generating_command(CLI::App& app, Arguments& in);
void add_triton_commands(CLI::App& app, Arguments& in);
void add_editor_commands(CLI::App& app, Arguments& in);

}  // namespace precast::cli

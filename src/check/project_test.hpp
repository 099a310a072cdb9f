// `precast test`: builds a project's library, and checks its results against the references.
#pragma once

#include "build/build.hpp"
#include "check/devices.hpp"
#include "check/entry_test.hpp"

namespace precast::check {

struct TestOptions {
  DeviceKind device = DeviceKind::gpu;
  Strings entry_points{};  // all, if empty
  bool is_locked = false;
  bool is_quick = false;
  double most_blocks = 0;  // 0 for the device's default
  double seconds = 600;    // for one case
  ToolchainOptions toolchain{};
};

struct TestReport {
  std::optional<std::string> gpu{};  // its name
  std::vector<EntryReport> entry_points{};
};

// Adds the project's entry points to `report`.
void test_project(build::Project project, const TestOptions& options,
                  const build::SessionOptions& session, Console& console, build::Outcomes& outcomes,
                  TestReport& report);

}  // namespace precast::check

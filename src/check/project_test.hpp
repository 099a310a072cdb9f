// `precast test`: builds a project's library, and holds its results against the references.
#pragma once

#include "build/build.hpp"
#include "check/devices.hpp"

namespace precast::check {

struct TestOptions {
  DeviceKind device = DeviceKind::gpu;
  Strings entry_points{};  // all, if empty
  bool is_locked = false;
  bool is_quick = false;
  double most_blocks = 0;  // 0 for what suits the device
  double seconds = 600;    // for one case
  ToolchainOptions toolchain{};
};

// Appends each entry point's cases and variants to `data`, and names the device in it.
void test_project(build::Project project, const TestOptions& options,
                  const build::SessionOptions& session, Console& console, build::Outcomes& outcomes,
                  Json& data);

}  // namespace precast::check

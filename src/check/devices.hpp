// Where kernels run: on this machine's GPU, or on the CPU through the CPU driver.
#pragma once

#include "build/session.hpp"
#include "expr/evaluate.hpp"

namespace precast::check {

enum class DeviceKind { gpu, cpu };

// For workers that run kernels. Their answers are never cached.
worker::Settings running_settings(worker::Settings settings, DeviceKind kind);

// The GPU that PyTorch would use.
struct Gpu {
  std::string name;
  Target chip;
};

// Throws Error if there is none.
Gpu find_gpu(worker::Pool& pool);

// The device for the CPU driver to report, so that the library chooses this target's code.
Target simulated_device_for(const Target& target);

expr::Values facts_of(const Target& chip);

}  // namespace precast::check

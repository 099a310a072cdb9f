// Which NVIDIA chips run a cubin. The tool uses the same rule. An architecture is 86 for sm_86.
#pragma once

#include "platform.h"

// Orin, and Thor under its numbers in CUDA 12 and CUDA 13.
RT_INLINE bool rt_is_tegra(int architecture) {
  return architecture == 87 || architecture == 101 || architecture == 110;
}

// A cubin also runs on later chips of its major version, but that does not hold for Tegra.
RT_INLINE bool rt_cubin_runs_on(int cubin, int chip) {
  if (rt_is_tegra(cubin) || rt_is_tegra(chip)) return chip == cubin;
  return chip >= cubin && chip / 10 == cubin / 10;
}

// The CPU drivers of `precast test --device cpu` replace the CUDA and HIP drivers. They have one
// device, which uses the host's memory.
// They pass all work on to the worker that loaded them: python/precast/check/driver.py.
#pragma once

#include <cstddef>
#include <cstdint>

namespace precast::cpu_driver {

// Each function returns a driver's status.
struct Host {
  int architecture;
  int sm_count;
  int shared_bytes;
  int (*launch)(const void* image, unsigned x, unsigned y, unsigned z, void** parameters);
  int (*fill)(uint64_t address, size_t count, unsigned element_bytes, unsigned pattern);
  int (*copy)(uint64_t to, uint64_t from, size_t bytes);
  int (*allocate)(uint64_t* address, size_t bytes);
};

// Writes an output parameter, and returns the status for success.
template <typename Output, typename Value>
int give(Output* output, Value value) {
  *output = value;
  return 0;
}

}  // namespace precast::cpu_driver

extern "C" precast::cpu_driver::Host precast_host;

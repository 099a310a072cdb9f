// The CPU drivers of `precast test --device cpu` replace the CUDA and HIP drivers. They have one
// device, which uses the host's memory.
// They pass all work on to the worker that loaded them: python/precast/check/driver.py.
#pragma once

#include <cstddef>
#include <cstdint>

namespace precast::cpu_driver {

template <typename... Arguments>
int refuse(Arguments... /*arguments*/) {
  constexpr int not_supported = 801;
  return not_supported;
}

// Each function returns a driver's status. While a library is built, the driver only answers
// questions about the target, and refuses all work.
struct Host {
  int architecture = 0;
  int sm_count = 0;
  int shared_bytes = 0;
  int (*launch)(const void* image, unsigned x, unsigned y, unsigned z, void** parameters) = refuse;
  int (*fill)(uint64_t address, size_t count, unsigned element_bytes, unsigned pattern) = refuse;
  int (*copy)(uint64_t to, uint64_t from, size_t bytes) = refuse;
  int (*allocate)(uint64_t* address, size_t bytes) = refuse;
};

// Writes an output parameter, and returns the status for success.
template <typename Output, typename Value>
int give(Output* output, Value value) {
  *output = value;
  return 0;
}

}  // namespace precast::cpu_driver

extern "C" precast::cpu_driver::Host precast_host;

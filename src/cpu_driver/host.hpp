// The CPU drivers of `precast test --device cpu` have one device, whose memory is the host's.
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

template <typename Place, typename Value>
int give(Place* place, Value value) {
  *place = value;
  return 0;
}

}  // namespace precast::cpu_driver

extern "C" precast::cpu_driver::Host precast_host;

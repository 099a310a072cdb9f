#include <runtime/hip_api.h>

#include <cstdio>
#include <cstring>

#include "host.hpp"

namespace {

using precast::cpu_driver::give;

uint64_t address_of(void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace

// The runtime's own declarations, so that a definition that differs does not compile.
#define PRECAST_DECLARE(name, parameters) int name parameters;  // NOLINT(*-macro-parentheses)

extern "C" {
RT_HIP_FUNCTIONS(PRECAST_DECLARE)

precast::cpu_driver::Host precast_host;

int hipInit(unsigned) { return 0; }
const char* hipGetErrorName(int) { return "an error of the CPU driver"; }
int hipGetDevice(int* device) { return give(device, 0); }
int hipSetDevice(int) { return 0; }
int hipStreamGetDevice(void*, int* device) { return give(device, 0); }

int hipGetDevicePropertiesR0600(RtHipDeviceProperties* properties, int) {
  *properties = {};
  properties->shared_bytes = static_cast<size_t>(precast_host.shared_bytes);
  properties->multiprocessors = precast_host.sm_count;
  (void)std::snprintf(properties->architecture, sizeof properties->architecture, "gfx%x",
                      static_cast<unsigned>(precast_host.architecture));
  return 0;
}

// An image has one kernel, so its address serves as every handle.
int hipModuleLoadData(void** module, const void* image) {
  return give(module, const_cast<void*>(image));
}
int hipModuleUnload(void*) { return 0; }
int hipModuleGetFunction(void** function, void* module, const char*) {
  return give(function, module);
}

int hipModuleLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned, unsigned,
                          unsigned, unsigned, void*, void** parameters, void**) {
  return precast_host.launch(function, x, y, z, parameters);
}
int hipModuleLaunchCooperativeKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned,
                                     unsigned, unsigned, unsigned, void*, void** parameters) {
  return precast_host.launch(function, x, y, z, parameters);
}

int hipMallocAsync(void** pointer, size_t bytes, void*) {
  uint64_t address = 0;
  const int status = precast_host.allocate(&address, bytes);
  *pointer = reinterpret_cast<void*>(address);
  return status;
}
int hipFreeAsync(void*, void*) { return 0; }

int hipMalloc(void** pointer, size_t bytes) { return hipMallocAsync(pointer, bytes, nullptr); }
int hipFree(void*) { return 0; }
int hipMemcpyWithStream(void* to, const void* from, size_t bytes, int, void*) {
  std::memcpy(to, from, bytes);
  return 0;
}
int hipStreamSynchronize(void*) { return 0; }

int hipMemsetD8Async(void* to, unsigned char pattern, size_t count, void*) {
  return precast_host.fill(address_of(to), count, 1, pattern);
}
int hipMemsetD16Async(void* to, unsigned short pattern, size_t count, void*) {
  return precast_host.fill(address_of(to), count, 2, pattern);
}
int hipMemsetD32Async(void* to, int pattern, size_t count, void*) {
  return precast_host.fill(address_of(to), count, 4, static_cast<unsigned>(pattern));
}
int hipMemcpyDtoDAsync(void* to, void* from, size_t bytes, void*) {
  return precast_host.copy(address_of(to), address_of(from), bytes);
}
}

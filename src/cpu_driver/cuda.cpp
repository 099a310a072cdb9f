#include <runtime/cuda_api.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "host.hpp"

namespace {

using precast::cpu_driver::give;

// In place of a CUtensorMap. Dimensions run from the innermost.
struct TensorMap {
  void* base;
  uint64_t changed_by_the_runtime;
  std::array<uint32_t, 5> shape;
  std::array<uint32_t, 5> box;
  std::array<uint64_t, 4> stride_bytes;
  int fill;
};

constexpr int invalid_value = 1;
void* const handle = &precast_host;

}  // namespace

// The runtime's own declarations, so that a definition that differs does not compile.
#define PRECAST_DECLARE(name, parameters) int name parameters;  // NOLINT(*-macro-parentheses)

extern "C" {
RT_CUDA_FUNCTIONS(PRECAST_DECLARE)

precast::cpu_driver::Host precast_host;

int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return give(version, 12000); }
int cuGetErrorName(int, const char** name) { return give(name, "an error of the CPU driver"); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device, int) { return give(device, 0); }
int cuDevicePrimaryCtxRetain(void** context, int) { return give(context, handle); }
int cuCtxGetCurrent(void** context) { return give(context, handle); }
int cuCtxSetCurrent(void*) { return 0; }
int cuCtxPushCurrent_v2(void*) { return 0; }
int cuCtxPopCurrent_v2(void** context) { return give(context, handle); }
int cuCtxGetDevice(int* device) { return give(device, 0); }
int cuCtxGetId(void*, unsigned long long* id) { return give(id, 1U); }
int cuStreamGetCtx(void*, void** context) { return give(context, handle); }
int cuThreadExchangeStreamCaptureMode(int*) { return 0; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
  switch (attribute) {
    case RT_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return give(value, precast_host.sm_count);
    case RT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return give(value, precast_host.architecture / 10);
    case RT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      return give(value, precast_host.architecture % 10);
    case RT_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return give(value, precast_host.shared_bytes);
    case RT_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return give(value, 1);
    default: return invalid_value;
  }
}

// An image has one kernel, so its address serves as every handle.
int cuLibraryLoadData(void** library, const void* image, int*, void**, unsigned, int*, void**,
                      unsigned) {
  return give(library, const_cast<void*>(image));
}
int cuLibraryUnload(void*) { return 0; }
int cuLibraryGetKernel(void** kernel, void* library, const char*) { return give(kernel, library); }
int cuKernelGetFunction(void** function, void* kernel) { return give(function, kernel); }
int cuKernelSetAttribute(int, int, void*, int) { return 0; }

int cuLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned, unsigned, unsigned,
                   unsigned, void*, void** parameters, void**) {
  return precast_host.launch(function, x, y, z, parameters);
}

int cuLaunchKernelEx(const RtCuLaunchConfig* config, void* function, void** parameters, void**) {
  unsigned blocks_per_program = 1;
  for (uint32_t i = 0; i < config->attribute_count; ++i) {
    if (config->attributes[i].id == RT_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      blocks_per_program = config->attributes[i].value[0];
  }
  return precast_host.launch(function, config->grid[0] / blocks_per_program, config->grid[1],
                             config->grid[2], parameters);
}

int cuMemPoolCreate(void** pool, const RtCuMemPoolProps*) { return give(pool, handle); }
int cuMemPoolSetAttribute(void*, int, void*) { return 0; }
int cuMemAllocFromPoolAsync(uint64_t* address, size_t bytes, void*, void*) {
  return precast_host.allocate(address, bytes);
}
int cuMemFreeAsync(uint64_t, void*) { return 0; }

int cuMemAlloc_v2(uint64_t* address, size_t bytes) { return precast_host.allocate(address, bytes); }
int cuMemFree_v2(uint64_t) { return 0; }
int cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  constexpr int out_of_memory = 2;
  *memory = std::malloc(bytes);
  return *memory != nullptr ? 0 : out_of_memory;
}
int cuMemFreeHost(void* memory) {
  std::free(memory);
  return 0;
}
int cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t bytes, void*) {
  std::memcpy(reinterpret_cast<void*>(to), from, bytes);
  return 0;
}
int cuStreamSynchronize(void*) { return 0; }

int cuMemsetD8Async(uint64_t address, unsigned char pattern, size_t count, void*) {
  return precast_host.fill(address, count, 1, pattern);
}
int cuMemsetD16Async(uint64_t address, unsigned short pattern, size_t count, void*) {
  return precast_host.fill(address, count, 2, pattern);
}
int cuMemsetD32Async(uint64_t address, unsigned pattern, size_t count, void*) {
  return precast_host.fill(address, count, 4, pattern);
}
int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, void*) {
  return precast_host.copy(to, from, bytes);
}

int cuTensorMapEncodeTiled(RtTensorMap* map, int, uint32_t rank, void* base, const uint64_t* shape,
                           const uint64_t* strides, const uint32_t* box, const uint32_t*, int, int,
                           int, int fill) {
  TensorMap made{base, 0, {}, {}, {}, fill};
  if (rank == 0 || rank > made.shape.size()) return invalid_value;
  std::transform(shape, shape + rank, made.shape.begin(),
                 [](uint64_t size) { return static_cast<uint32_t>(size); });
  std::copy_n(box, rank, made.box.begin());
  std::copy_n(strides, rank - 1, made.stride_bytes.begin());
  static_assert(sizeof made <= sizeof *map);
  std::memcpy(map, &made, sizeof made);
  return 0;
}
}

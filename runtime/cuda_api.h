// The part of the CUDA driver's interface that the runtime uses, as of CUDA 12.0.
//
// It is declared here so that a library builds without CUDA's headers. Versioned symbols are named
// in full, so their meaning is fixed. A test checks every declaration against cuda.h.
#pragma once

#include "platform.h"

enum {
  RT_CU_ERROR_STUB_LIBRARY = 34,
  RT_CU_ERROR_NO_DEVICE = 100,
  RT_CU_ERROR_INVALID_IMAGE = 200,
  RT_CU_ERROR_NO_BINARY_FOR_GPU = 209,
  RT_CU_ERROR_INVALID_PTX = 218,
  RT_CU_ERROR_JIT_COMPILER_NOT_FOUND = 221,
  RT_CU_ERROR_UNSUPPORTED_PTX_VERSION = 222,
  RT_CU_ERROR_JIT_COMPILATION_DISABLED = 223,
  RT_CU_ERROR_INVALID_SOURCE = 300,
  RT_CU_ERROR_NOT_SUPPORTED = 801,
  RT_CU_ERROR_SYSTEM_DRIVER_MISMATCH = 803,
  RT_CU_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE = 804,

  RT_CU_STREAM_PER_THREAD = 2,  // the highest of the special stream handles
  RT_CU_STREAM_NON_BLOCKING = 1,
  RT_CU_STREAM_CAPTURE_MODE_RELAXED = 2,
  RT_CU_STREAM_SET_CAPTURE_DEPENDENCIES = 1,

  RT_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
  RT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  RT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
  RT_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
  RT_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 115,
  RT_CU_DEV_RESOURCE_TYPE_SM = 1,

  RT_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
  RT_CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14,

  RT_CU_LAUNCH_ATTRIBUTE_COOPERATIVE = 2,
  RT_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION = 4,
  RT_CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE = 5,
  RT_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
  RT_CU_CLUSTER_SCHEDULING_POLICY_SPREAD = 1,

  RT_CU_MEM_ALLOCATION_TYPE_PINNED = 1,
  RT_CU_MEM_LOCATION_TYPE_DEVICE = 1,
  RT_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4,

  RT_CU_TENSOR_MAP_INTERLEAVE_NONE = 0,
  RT_CU_TENSOR_MAP_L2_PROMOTION_L2_128B = 2,
};

typedef struct {
  int id;
  RT_ALIGNED(8) uint32_t value[16];
} RtCuLaunchAttribute;

typedef struct {
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t shared_bytes;
  void* stream;
  RtCuLaunchAttribute* attributes;
  uint32_t attribute_count;
} RtCuLaunchConfig;

typedef struct {
  int allocation_type;
  int handle_types;
  int location_type;
  int location_id;
  uint64_t reserved[9];
} RtCuMemPoolProps;

typedef struct {
  unsigned char internal[96];
  uint32_t sm_count;
  unsigned char reserved[44];
} RtCuDevResource;

typedef struct {
  RT_ALIGNED(128) uint64_t words[16];
} RtTensorMap;

// Up to CUDA 13.1 the driver sets a bit that is unsafe for tensors under 128 KiB. CUTLASS and
// Triton clear it too.
RT_INLINE void rt_mend_tensor_map(RtTensorMap* map, int driver_version, uint32_t rank,
                                  const uint64_t* shape, const uint64_t* strides) {
  double last_byte = 0;
  for (uint32_t axis = 0; axis < rank; ++axis)
    last_byte += (double)(shape[axis] - 1) * (double)strides[axis];
  if (driver_version <= 13010 && last_byte + 1 < 128 * 1024) map->words[1] &= ~(UINT64_C(1) << 21);
}

typedef struct {
  int result;
  void* nodes[2];
} RtCuGraphUpdateResult;

// clang-format off
#define RT_CUDA_FUNCTIONS(X)                                                                       \
  X(cuInit, (unsigned))                                                                            \
  X(cuDriverGetVersion, (int*))                                                                    \
  X(cuGetErrorName, (int, const char**))                                                           \
  X(cuDeviceGet, (int*, int))                                                                      \
  X(cuDeviceGetAttribute, (int*, int, int))                                                        \
  X(cuDevicePrimaryCtxRetain, (void**, int))                                                       \
  X(cuCtxGetCurrent, (void**))                                                                     \
  X(cuCtxSetCurrent, (void*))                                                                      \
  X(cuCtxPushCurrent_v2, (void*))                                                                  \
  X(cuCtxPopCurrent_v2, (void**))                                                                  \
  X(cuCtxGetDevice, (int*))                                                                        \
  X(cuCtxGetId, (void*, unsigned long long*))                                                      \
  X(cuStreamGetCtx, (void*, void**))                                                               \
  X(cuThreadExchangeStreamCaptureMode, (int*))                                                     \
  X(cuLibraryLoadData, (void**, const void*, int*, void**, unsigned, int*, void**, unsigned))      \
  X(cuLibraryUnload, (void*))                                                                      \
  X(cuLibraryGetKernel, (void**, void*, const char*))                                              \
  X(cuKernelGetFunction, (void**, void*))                                                          \
  X(cuKernelSetAttribute, (int, int, void*, int))                                                  \
  X(cuLaunchKernel, (void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
                     void*, void**, void**))                                                       \
  X(cuLaunchKernelEx, (const RtCuLaunchConfig*, void*, void**, void**))                            \
  X(cuMemPoolCreate, (void**, const RtCuMemPoolProps*))                                            \
  X(cuMemPoolSetAttribute, (void*, int, void*))                                                    \
  X(cuMemAllocFromPoolAsync, (uint64_t*, size_t, void*, void*))                                    \
  X(cuMemFreeAsync, (uint64_t, void*))                                                             \
  X(cuMemsetD8Async, (uint64_t, unsigned char, size_t, void*))                                     \
  X(cuMemsetD16Async, (uint64_t, unsigned short, size_t, void*))                                   \
  X(cuMemsetD32Async, (uint64_t, unsigned, size_t, void*))                                         \
  X(cuMemcpyDtoDAsync_v2, (uint64_t, uint64_t, size_t, void*))                                     \
  X(cuTensorMapEncodeTiled, (RtTensorMap*, int, uint32_t, void*, const uint64_t*, const uint64_t*, \
                             const uint32_t*, const uint32_t*, int, int, int, int))

// Only bound calls need these.
#define RT_CUDA_GRAPH_FUNCTIONS(X)                                       \
  X(cuStreamCreate, (void**, unsigned))                                  \
  X(cuStreamDestroy_v2, (void*))                                         \
  X(cuStreamIsCapturing, (void*, int*))                                  \
  X(cuStreamBeginCapture_v2, (void*, int))                               \
  X(cuStreamEndCapture, (void*, void**))                                 \
  X(cuGraphInstantiateWithFlags, (void**, void*, unsigned long long))    \
  X(cuGraphExecUpdate_v2, (void*, void*, RtCuGraphUpdateResult*))        \
  X(cuGraphLaunch, (void*, void*))                                       \
  X(cuGraphExecDestroy, (void*))                                         \
  X(cuGraphDestroy, (void*))                                             \
  X(cuMemAlloc_v2, (uint64_t*, size_t))                                  \
  X(cuMemFree_v2, (uint64_t))

// The first three arrived with green contexts in CUDA 12.4, and are needed only where those exist.
// Without the next two, a bound call has no branches. Only unloading uses the sixth, and only
// opening a model uses the last four.
#define RT_CUDA_OPTIONAL_FUNCTIONS(X)                                                     \
  X(cuCtxGetDevResource, (void*, RtCuDevResource*, int))                                  \
  X(cuStreamGetGreenCtx, (void*, void**))                                                 \
  X(cuCtxFromGreenCtx, (void**, void*))                                                   \
  X(cuStreamUpdateCaptureDependencies, (void*, void**, size_t, unsigned))                 \
  X(cuStreamGetCaptureInfo_v2, (void*, int*, uint64_t*, void**, void* const**, size_t*))  \
  X(cuMemPoolDestroy, (void*))                                                            \
  X(cuMemHostAlloc, (void**, size_t, unsigned))                                           \
  X(cuMemFreeHost, (void*))                                                               \
  X(cuMemcpyHtoDAsync_v2, (uint64_t, const void*, size_t, void*))                         \
  X(cuStreamSynchronize, (void*))
// clang-format on

typedef struct {
  RT_CUDA_FUNCTIONS(RT_DECLARE_FUNCTION)
  RT_CUDA_GRAPH_FUNCTIONS(RT_DECLARE_FUNCTION)
  RT_CUDA_OPTIONAL_FUNCTIONS(RT_DECLARE_FUNCTION)
} RtCudaApi;

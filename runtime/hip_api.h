// The part of HIP's interface that the runtime uses, as of ROCm 6.0.
//
// It is declared here so that a library builds without HIP's headers. A test checks every
// declaration against hip_runtime_api.h.
#pragma once

#include "platform.h"

enum {
  RT_HIP_ERROR_INSUFFICIENT_DRIVER = 35,
  RT_HIP_ERROR_NO_DEVICE = 100,
  RT_HIP_ERROR_INVALID_DEVICE = 101,
  RT_HIP_ERROR_INVALID_IMAGE = 200,
  RT_HIP_ERROR_NO_BINARY_FOR_GPU = 209,
  RT_HIP_ERROR_INVALID_KERNEL_FILE = 218,
  RT_HIP_ERROR_INVALID_SOURCE = 300,
  RT_HIP_ERROR_SHARED_OBJECT_INIT_FAILED = 303,
  RT_HIP_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 88,
  RT_HIP_STREAM_PER_THREAD = 2,  // the highest of the special stream handles
  RT_HIP_STREAM_NON_BLOCKING = 1,
  RT_HIP_STREAM_CAPTURE_MODE_RELAXED = 2,
};

// hipDeviceProp_tR0600, of which only three fields are read.
typedef struct {
  unsigned char before_shared_bytes[296];
  size_t shared_bytes;
  unsigned char before_multiprocessors[84];
  int multiprocessors;
  unsigned char before_architecture[768];
  char architecture[256];
  unsigned char rest[56];
} RtHipDeviceProperties;

// clang-format off
#define RT_HIP_FUNCTIONS(X)                                                                      \
  X(hipInit, (unsigned))                                                                         \
  X(hipGetDevice, (int*))                                                                        \
  X(hipSetDevice, (int))                                                                         \
  X(hipStreamGetDevice, (void*, int*))                                                           \
  X(hipGetDevicePropertiesR0600, (RtHipDeviceProperties*, int))                                  \
  X(hipModuleLoadData, (void**, const void*))                                                    \
  X(hipModuleUnload, (void*))                                                                    \
  X(hipModuleGetFunction, (void**, void*, const char*))                                          \
  X(hipModuleLaunchKernel, (void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,   \
                            unsigned, void*, void**, void**))                                    \
  X(hipModuleLaunchCooperativeKernel, (void*, unsigned, unsigned, unsigned, unsigned, unsigned,  \
                                       unsigned, unsigned, void*, void**))                       \
  X(hipMallocAsync, (void**, size_t, void*))                                                     \
  X(hipFreeAsync, (void*, void*))                                                                \
  X(hipMemsetD8Async, (void*, unsigned char, size_t, void*))                                     \
  X(hipMemsetD16Async, (void*, unsigned short, size_t, void*))                                   \
  X(hipMemsetD32Async, (void*, int, size_t, void*))                                              \
  X(hipMemcpyDtoDAsync, (void*, void*, size_t, void*))

// Only bound calls need these.
#define RT_HIP_GRAPH_FUNCTIONS(X)                                      \
  X(hipThreadExchangeStreamCaptureMode, (int*))                        \
  X(hipStreamCreateWithFlags, (void**, unsigned))                      \
  X(hipStreamDestroy, (void*))                                         \
  X(hipStreamIsCapturing, (void*, int*))                               \
  X(hipStreamBeginCapture, (void*, int))                               \
  X(hipStreamEndCapture, (void*, void**))                              \
  X(hipGraphInstantiateWithFlags, (void**, void*, unsigned long long)) \
  X(hipGraphExecUpdate, (void*, void*, void**, int*))                  \
  X(hipGraphLaunch, (void*, void*))                                    \
  X(hipGraphExecDestroy, (void*))                                      \
  X(hipGraphDestroy, (void*))                                          \
  X(hipMalloc, (void**, size_t))                                       \
  X(hipFree, (void*))

// These functions are optional. Only opening a model uses the last two.
#define RT_HIP_OPTIONAL_FUNCTIONS(X)                              \
  X(hipDeviceGetAttribute, (int*, int, int))                      \
  X(hipMemcpyWithStream, (void*, const void*, size_t, int, void*)) \
  X(hipStreamSynchronize, (void*))
// clang-format on

typedef struct {
  RT_HIP_FUNCTIONS(RT_DECLARE_FUNCTION)
  RT_HIP_GRAPH_FUNCTIONS(RT_DECLARE_FUNCTION)
  RT_HIP_OPTIONAL_FUNCTIONS(RT_DECLARE_FUNCTION)
  const char* (*hipGetErrorName)(int);
} RtHipApi;

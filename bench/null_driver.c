/* A libcuda.so.1 that does nothing, so that all the time measured over it is Precast's own. */
#include <stddef.h>
#include <stdint.h>

#define SUCCEEDS(name) \
  int name(void) { return 0; }
/* For a function whose first parameter receives a handle. */
#define GIVES_HANDLE(name)  \
  int name(void** handle) { \
    *handle = &anything;    \
    return 0;               \
  }

static int anything;

SUCCEEDS(cuInit)
SUCCEEDS(cuDriverGetVersion)
SUCCEEDS(cuGetErrorName)
SUCCEEDS(cuDeviceGet)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuCtxGetDevice)
SUCCEEDS(cuThreadExchangeStreamCaptureMode)
SUCCEEDS(cuLibraryUnload)
SUCCEEDS(cuKernelSetAttribute)
SUCCEEDS(cuLaunchKernel)
SUCCEEDS(cuLaunchKernelEx)
SUCCEEDS(cuMemPoolSetAttribute)
SUCCEEDS(cuMemAllocFromPoolAsync)
SUCCEEDS(cuMemFreeAsync)
SUCCEEDS(cuMemsetD8Async)
SUCCEEDS(cuMemsetD16Async)
SUCCEEDS(cuMemsetD32Async)
SUCCEEDS(cuMemcpyDtoDAsync_v2)
SUCCEEDS(cuTensorMapEncodeTiled)
GIVES_HANDLE(cuDevicePrimaryCtxRetain)
GIVES_HANDLE(cuCtxGetCurrent)
GIVES_HANDLE(cuLibraryLoadData)
GIVES_HANDLE(cuLibraryGetKernel)
GIVES_HANDLE(cuKernelGetFunction)
GIVES_HANDLE(cuMemPoolCreate)

int cuStreamGetCtx(const void* stream, void** context) {
  (void)stream;
  *context = &anything;
  return 0;
}

int cuCtxGetId(const void* context, uint64_t* id) {
  (void)context;
  *id = 1;
  return 0;
}

/* An H100's answers. An attribute that is not listed is an error, so that a new one is noticed. */
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  enum { SM_COUNT = 16, MAJOR = 75, MINOR = 76, SHARED_BYTES = 97, HAS_MEMORY_POOLS = 115 };
  enum { ERROR_INVALID_VALUE = 1 };
  static const int answers[][2] = {
      {SM_COUNT, 132}, {MAJOR, 9}, {MINOR, 0}, {SHARED_BYTES, 232448}, {HAS_MEMORY_POOLS, 1}};
  (void)device;
  for (size_t i = 0; i < sizeof answers / sizeof *answers; ++i) {
    if (answers[i][0] == attribute) {
      *value = answers[i][1];
      return 0;
    }
  }
  return ERROR_INVALID_VALUE;
}

// Opens the CUDA driver, and finds the context and device that a stream belongs to.
#pragma once

#include "cuda_api.h"
#include "tables.h"

static RtCudaApi rt_cuda;
static int rt_cuda_version;
static const char* rt_missing_for_graphs;

#define RT_RESOLVE_CUDA(name, parameters) \
  if (!rt_find_symbol(library, #name, (void*)&rt_cuda.name)) missing = #name;

RT_COLD int rt_driver_open(RtCall* call) {
  void* library = rt_open_shared_library(RT_CUDA_LIBRARY);
  if (library == NULL) return rt_fail(call, RT_NO_DRIVER, RT_CUDA_LIBRARY, "could not be opened");

  const char* missing = NULL;
  RT_CUDA_FUNCTIONS(RT_RESOLVE_CUDA)
  if (missing != NULL) {
    return rt_fail(call, RT_NO_DRIVER, missing,
                   "is not in " RT_CUDA_LIBRARY ": CUDA 12.0 is the least");
  }
  RT_CUDA_GRAPH_FUNCTIONS(RT_RESOLVE_CUDA)
  rt_missing_for_graphs = missing;
  RT_CUDA_OPTIONAL_FUNCTIONS(RT_RESOLVE_CUDA)

  const int code = rt_cuda.cuInit(0);
  if (code != 0) {
    const int status = rt_fail_in_driver(call, "cuInit", code);
    const bool is_unusable = code == RT_CU_ERROR_STUB_LIBRARY || code == RT_CU_ERROR_NO_DEVICE ||
                             code == RT_CU_ERROR_SYSTEM_DRIVER_MISMATCH ||
                             code == RT_CU_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE;
    return is_unusable ? RT_NO_DRIVER : status;
  }
  RT_DRIVER(rt_cuda, cuDriverGetVersion, &rt_cuda_version);
  return RT_OK;
}

// The driver must already be open.
RT_COLD const char* rt_driver_error_name(int code) {
  const char* name = NULL;
  return rt_cuda.cuGetErrorName(code, &name) == 0 ? name : NULL;
}

// A launch takes its context from the stream. Everything else needs that context to be current,
// until rt_driver_leave.
RT_INLINE int rt_driver_enter(RtCall* call) {
  void* current = NULL;
  RT_DRIVER(rt_cuda, cuCtxGetCurrent, &current);
  if (current != call->context) {
    RT_DRIVER(rt_cuda, cuCtxPushCurrent_v2, call->context);
    call->has_switched_context = true;
  }
  return RT_OK;
}

RT_INLINE void rt_driver_leave(const RtCall* call) {
  void* popped = NULL;
  if (call->has_switched_context) rt_cuda.cuCtxPopCurrent_v2(&popped);
}

// As in the CUDA runtime, the thread keeps the context: the caller will want to wait on it.
RT_COLD int rt_cuda_use_primary_context(RtCall* call) {
  int device = 0;
  RT_DRIVER(rt_cuda, cuDeviceGet, &device, 0);
  RT_DRIVER(rt_cuda, cuDevicePrimaryCtxRetain, &call->context, device);
  RT_DRIVER(rt_cuda, cuCtxSetCurrent, call->context);
  return RT_OK;
}

// Before CUDA 13, cuStreamGetCtx refuses a green context's stream. It has failed with `code`.
RT_COLD int rt_cuda_find_green_context(RtCall* call, int code) {
  if (code != RT_CU_ERROR_NOT_SUPPORTED || rt_cuda.cuCtxFromGreenCtx == NULL)
    return rt_fail_in_driver(call, "cuStreamGetCtx", code);
  void* green = NULL;
  RT_DRIVER(rt_cuda, cuStreamGetGreenCtx, call->stream, &green);
  RT_DRIVER(rt_cuda, cuCtxFromGreenCtx, &call->context, green);
  return RT_OK;
}

// A cache by context id. An id is never reused, unlike a context's address. An entry is one word,
// so it needs no lock. It holds the id plus one, 16 bits of multiprocessor count and 8 bits of
// device.
static uint64_t rt_cuda_contexts[256];

RT_COLD int rt_cuda_learn_context(RtCall* call, uint64_t id, uint64_t* facts) {
  int device = 0;
  int sm_count = 0;
  RT_TRY(rt_driver_enter(call));
  RT_DRIVER(rt_cuda, cuCtxGetDevice, &device);
  RT_DRIVER(rt_cuda, cuDeviceGetAttribute, &sm_count, RT_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
            device);
  // A green context has only part of its device, and a persistent grid must fit that part. The
  // array is oversized because later drivers may write a larger struct.
  RT_ALIGNED(16) RtCuDevResource resources[4];
  memset(resources, 0, sizeof resources);
  if (rt_cuda.cuCtxGetDevResource != NULL &&
      rt_cuda.cuCtxGetDevResource(call->context, resources, RT_CU_DEV_RESOURCE_TYPE_SM) == 0 &&
      resources[0].sm_count != 0) {
    sm_count = (int)resources[0].sm_count;
  }
  *facts = (id + 1) << 24 | (uint64_t)sm_count << 8 | (uint64_t)rt_min(device, RT_MAX_DEVICES);
  RT_STORE(&rt_cuda_contexts[id % RT_COUNT_OF(rt_cuda_contexts)], *facts);
  return RT_OK;
}

// Sets the call's context, device and multiprocessor count from its stream.
RT_HOT int rt_driver_locate(RtCall* call) {
  if ((uintptr_t)call->stream <= RT_CU_STREAM_PER_THREAD) {
    // With no context, cuStreamGetCtx would fail, and compute-sanitizer would report that.
    RT_DRIVER(rt_cuda, cuCtxGetCurrent, &call->context);
    if (RT_UNLIKELY(call->context == NULL)) RT_TRY(rt_cuda_use_primary_context(call));
  } else {
    const int code = rt_cuda.cuStreamGetCtx(call->stream, &call->context);
    if (RT_UNLIKELY(code != 0)) RT_TRY(rt_cuda_find_green_context(call, code));
  }
  RT_DRIVER(rt_cuda, cuCtxGetId, call->context, &call->context_id);
  const uint64_t id = call->context_id;
  uint64_t facts = RT_LOAD(&rt_cuda_contexts[id % RT_COUNT_OF(rt_cuda_contexts)]);
  if (RT_UNLIKELY(facts >> 24 != id + 1)) RT_TRY(rt_cuda_learn_context(call, id, &facts));
  call->device = (int)(facts & 0xffU);
  call->sm_count = (int64_t)(facts >> 8 & 0xffffU);
  return RT_OK;
}

RT_COLD int rt_driver_describe(RtCall* call, RtDevice* device) {
  int major = 0;
  int minor = 0;
  RT_DRIVER(rt_cuda, cuDeviceGetAttribute, &major, RT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            call->device);
  RT_DRIVER(rt_cuda, cuDeviceGetAttribute, &minor, RT_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            call->device);
  RT_DRIVER(rt_cuda, cuDeviceGetAttribute, &device->shared_bytes,
            RT_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, call->device);
  device->architecture = major * 10 + minor;
  return RT_OK;
}

#define RT_ARCHITECTURE_FORMAT "sm_%u"

// The same operations as cuda_context.h and cuda_driver.h, through HIP.
#pragma once

#include "checks.h"
#include "hip_api.h"

static RtHipApi rt_hip;
static const char* rt_missing_for_graphs;

#define RT_RESOLVE_HIP(name, parameters) \
  if (!rt_find_symbol(library, #name, (void*)&rt_hip.name)) missing = #name;

// Streams and memory belong to one copy of HIP's runtime, so a copy that is already loaded is used.
RT_COLD int rt_driver_open(RtCall* call) {
  const char* const names[] = {RT_HIP_LIBRARIES};
  void* library = NULL;
  for (size_t i = 0; i < RT_COUNT_OF(names) && library == NULL; ++i) {
    library = rt_loaded_library(names[i]);
  }
  if (library == NULL) library = rt_loaded_library_starting_with(RT_HIP_LIBRARY_PREFIX);
  for (size_t i = 0; i < RT_COUNT_OF(names) && library == NULL; ++i) {
    library = rt_open_shared_library(names[i]);
  }
  if (library == NULL) return rt_fail(call, RT_NO_DRIVER, names[0], "could not be opened");

  const char* missing = NULL;
  RT_HIP_FUNCTIONS(RT_RESOLVE_HIP)
  RT_RESOLVE_HIP(hipGetErrorName, (int))
  if (missing != NULL) {
    return rt_fail(call, RT_NO_DRIVER, missing, "is not in HIP's library: ROCm 6.0 is the least");
  }
  RT_HIP_GRAPH_FUNCTIONS(RT_RESOLVE_HIP)
  rt_missing_for_graphs = missing;
  RT_HIP_OPTIONAL_FUNCTIONS(RT_RESOLVE_HIP)
  const int code = rt_hip.hipInit(0);
  if (code == 0) return RT_OK;
  const int status = rt_fail_in_driver(call, "hipInit", code);
  const bool is_unusable = code == RT_HIP_ERROR_INSUFFICIENT_DRIVER ||
                           code == RT_HIP_ERROR_NO_DEVICE || code == RT_HIP_ERROR_INVALID_DEVICE;
  return is_unusable ? RT_NO_DRIVER : status;
}

RT_COLD const char* rt_driver_error_name(int code) { return rt_hip.hipGetErrorName(code); }

RT_INLINE int rt_driver_enter(RtCall* call) {
  int current = 0;
  RT_DRIVER(rt_hip, hipGetDevice, &current);
  if (current != call->device) {
    RT_DRIVER(rt_hip, hipSetDevice, call->device);
    call->previous_device = current;
    call->has_switched_context = true;
  }
  return RT_OK;
}

RT_INLINE void rt_driver_leave(const RtCall* call) {
  if (call->has_switched_context) rt_hip.hipSetDevice(call->previous_device);
}

static int rt_hip_multiprocessors[RT_MAX_DEVICES];

RT_INLINE int rt_driver_locate(RtCall* call) {
  call->context_id = 0;  // a device has one context
  if ((uintptr_t)call->stream <= RT_HIP_STREAM_PER_THREAD) {
    RT_DRIVER(rt_hip, hipGetDevice, &call->device);
  } else {
    RT_DRIVER(rt_hip, hipStreamGetDevice, call->stream, &call->device);
  }
  if (RT_UNLIKELY(call->device >= RT_MAX_DEVICES)) return RT_OK;  // the caller refuses it
  call->sm_count = RT_LOAD(&rt_hip_multiprocessors[call->device]);
  if (RT_UNLIKELY(call->sm_count == 0)) {
    RtHipDeviceProperties properties;
    RT_DRIVER(rt_hip, hipGetDevicePropertiesR0600, &properties, call->device);
    call->sm_count = properties.multiprocessors;
    RT_STORE(&rt_hip_multiprocessors[call->device], properties.multiprocessors);
  }
  return RT_OK;
}

RT_COLD int rt_driver_describe(RtCall* call, RtDevice* device) {
  RtHipDeviceProperties properties;
  RT_DRIVER(rt_hip, hipGetDevicePropertiesR0600, &properties, call->device);
  // Such as "gfx942:sramecc+:xnack-". Triton's code suits either setting of both features.
  device->architecture = (int)strtol(properties.architecture + strlen("gfx"), NULL, 16);
  device->shared_bytes = (int)properties.shared_bytes;
  return RT_OK;
}

#define RT_ARCHITECTURE_FORMAT "gfx%x"

// A HIP module belongs to the device that was current when it was loaded.
RT_COLD int rt_driver_load(RtCall* call, uint32_t index, void** function) {
  const RtLibrary* library = rt_library();
  RtLoadedKernel* owner = &library->loaded[(size_t)call->device * library->kernel_count + index];
  if (owner->module == NULL) {
    void* module = NULL;
    RT_DRIVER(rt_hip, hipModuleLoadData, &module, library->kernels[index].image);
    owner->module = module;
  }
  RT_DRIVER(rt_hip, hipModuleGetFunction, function, owner->module,
            library->kernels[index].function);
  return RT_OK;
}

RT_COLD int rt_driver_function_in_context(const RtCall* call, void* function, void** in_context) {
  (void)call;
  *in_context = function;
  return RT_OK;
}

// HIP gives the last of these when it cannot build or load a code object that it has read.
RT_INLINE bool rt_driver_rejects_image(int code) {
  return code == RT_HIP_ERROR_INVALID_IMAGE || code == RT_HIP_ERROR_NO_BINARY_FOR_GPU ||
         code == RT_HIP_ERROR_INVALID_KERNEL_FILE || code == RT_HIP_ERROR_INVALID_SOURCE ||
         code == RT_HIP_ERROR_SHARED_OBJECT_INIT_FAILED;
}

RT_COLD void rt_driver_unload(void* module) { rt_hip.hipModuleUnload(module); }

// HIP counts threads, not blocks, in 32 bits.
RT_INLINE int64_t rt_driver_grid_limit(const RtKernel* kernel, int axis) {
  return axis == 0 ? rt_min(INT32_MAX, UINT32_MAX / kernel->block[0]) : UINT16_MAX;
}

RT_INLINE int rt_driver_launch(RtCall* call, const RtKernel* kernel, void* function,
                               const RtGrid* grid, void** parameters) {
  RT_TRY(rt_driver_enter(call));
  if ((kernel->flags & RT_COOPERATIVE) != 0) {
    RT_DRIVER(rt_hip, hipModuleLaunchCooperativeKernel, function, grid->blocks[0], grid->blocks[1],
              grid->blocks[2], kernel->block[0], kernel->block[1], kernel->block[2],
              kernel->shared_bytes, call->stream, parameters);
  } else {
    RT_DRIVER(rt_hip, hipModuleLaunchKernel, function, grid->blocks[0], grid->blocks[1],
              grid->blocks[2], kernel->block[0], kernel->block[1], kernel->block[2],
              kernel->shared_bytes, call->stream, parameters, NULL);
  }
  return RT_OK;
}

RT_INLINE void* rt_hip_pointer(uint64_t address) { return (void*)(uintptr_t)address; }

RT_COLD bool rt_driver_supports_pools(int device) {
  int is_supported = 1;
  if (rt_hip.hipDeviceGetAttribute != NULL) {
    rt_hip.hipDeviceGetAttribute(&is_supported, RT_HIP_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
                                 device);
  }
  return is_supported != 0;
}

// Memory comes from the device's current pool. The library does not own that pool.
RT_INLINE void rt_driver_destroy_pool(int device) { (void)device; }

RT_INLINE int rt_driver_allocate(RtCall* call, size_t bytes, uint64_t* address) {
  void* pointer = NULL;
  RT_DRIVER(rt_hip, hipMallocAsync, &pointer, bytes, call->stream);
  *address = (uintptr_t)pointer;
  return RT_OK;
}

RT_INLINE int rt_driver_free(RtCall* call, uint64_t address) {
  RT_DRIVER(rt_hip, hipFreeAsync, rt_hip_pointer(address), call->stream);
  return RT_OK;
}

RT_INLINE int rt_driver_fill(RtCall* call, uint64_t address, size_t count, uint32_t element_bytes,
                             uint32_t pattern) {
  void* pointer = rt_hip_pointer(address);
  if (element_bytes == 1) {
    RT_DRIVER(rt_hip, hipMemsetD8Async, pointer, (unsigned char)pattern, count, call->stream);
  } else if (element_bytes == 2) {
    RT_DRIVER(rt_hip, hipMemsetD16Async, pointer, (unsigned short)pattern, count, call->stream);
  } else {
    RT_DRIVER(rt_hip, hipMemsetD32Async, pointer, (int)pattern, count, call->stream);
  }
  return RT_OK;
}

RT_INLINE int rt_driver_copy(RtCall* call, uint64_t to, uint64_t from, size_t bytes) {
  RT_DRIVER(rt_hip, hipMemcpyDtoDAsync, rt_hip_pointer(to), rt_hip_pointer(from), bytes,
            call->stream);
  return RT_OK;
}

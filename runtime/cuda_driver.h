// Loads and enqueues work through the CUDA driver.
#pragma once

#include "checks.h"
#include "cuda_context.h"

enum { RT_CUDA_PORTABLE_CLUSTER_BLOCKS = 8 };

// A CUDA library belongs to no context, so one copy, kept in device 0's row, serves every device
// and survives the destruction of a context.
RT_COLD int rt_driver_load(RtCall* call, uint32_t index, void** function) {
  const RtKernel* kernel = &rt_library()->kernels[index];
  RtLoadedKernel* owner = &rt_library()->loaded[index];
  if (owner->module == NULL) {
    void* module = NULL;
    RT_DRIVER(rt_cuda, cuLibraryLoadData, &module, kernel->image, NULL, NULL, 0, NULL, NULL, 0);
    owner->module = module;
  }
  RT_DRIVER(rt_cuda, cuLibraryGetKernel, function, owner->module, kernel->function);
  if (kernel->shared_bytes > 0) {
    // The default limit also counts static shared memory, so any amount may need to opt in.
    RT_DRIVER(rt_cuda, cuKernelSetAttribute, RT_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              (int)kernel->shared_bytes, *function, call->device);
  }
  const uint32_t cluster_blocks = kernel->cluster[0] * kernel->cluster[1] * kernel->cluster[2];
  if (cluster_blocks > RT_CUDA_PORTABLE_CLUSTER_BLOCKS) {
    RT_DRIVER(rt_cuda, cuKernelSetAttribute, RT_CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
              1, *function, call->device);
  }
  return RT_OK;
}

// Also copies the code into the current context, which would otherwise wait for its first launch.
RT_COLD int rt_driver_function_in_context(RtCall* call, void* function, void** in_context) {
  RT_DRIVER(rt_cuda, cuKernelGetFunction, in_context, function);
  return RT_OK;
}

// Whether an error of loading is about the image itself, so that trying it again cannot help.
RT_INLINE bool rt_driver_rejects_image(int code) {
  return code == RT_CU_ERROR_INVALID_IMAGE || code == RT_CU_ERROR_NO_BINARY_FOR_GPU ||
         code == RT_CU_ERROR_INVALID_PTX || code == RT_CU_ERROR_JIT_COMPILER_NOT_FOUND ||
         code == RT_CU_ERROR_UNSUPPORTED_PTX_VERSION ||
         code == RT_CU_ERROR_JIT_COMPILATION_DISABLED || code == RT_CU_ERROR_INVALID_SOURCE;
}

RT_COLD void rt_driver_unload(void* module) { rt_cuda.cuLibraryUnload(module); }

RT_INLINE int64_t rt_driver_grid_limit(const RtKernel* kernel, int axis) {
  (void)kernel;
  return axis == 0 ? INT32_MAX : UINT16_MAX;
}

RT_INLINE uint32_t* rt_cuda_add_attribute(RtCuLaunchConfig* config, int id) {
  RtCuLaunchAttribute* attribute = &config->attributes[config->attribute_count++];
  memset(attribute, 0, sizeof *attribute);
  attribute->id = id;
  return attribute->value;
}

RT_APART int rt_cuda_launch_with_attributes(RtCall* call, const RtKernel* kernel, void* function,
                                            const RtGrid* grid, void** parameters) {
  RtCuLaunchAttribute attributes[4];
  RtCuLaunchConfig config = {{grid->blocks[0], grid->blocks[1], grid->blocks[2]},
                             {kernel->block[0], kernel->block[1], kernel->block[2]},
                             kernel->shared_bytes,
                             call->stream,
                             attributes,
                             0};
  if ((kernel->flags & RT_DEPENDENT_LAUNCH) != 0) {
    *rt_cuda_add_attribute(&config, RT_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) = 1;
  }
  if ((kernel->flags & RT_COOPERATIVE) != 0) {
    *rt_cuda_add_attribute(&config, RT_CU_LAUNCH_ATTRIBUTE_COOPERATIVE) = 1;
  }
  if ((kernel->flags & RT_CLUSTERED) != 0) {
    memcpy(rt_cuda_add_attribute(&config, RT_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION),
           kernel->cluster, sizeof kernel->cluster);
    *rt_cuda_add_attribute(&config, RT_CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE) =
        RT_CU_CLUSTER_SCHEDULING_POLICY_SPREAD;
  }
  RT_DRIVER(rt_cuda, cuLaunchKernelEx, &config, function, parameters, NULL);
  return RT_OK;
}

RT_HOT int rt_driver_launch(RtCall* call, const RtKernel* kernel, void* function,
                            const RtGrid* grid, void** parameters) {
  if (RT_UNLIKELY(kernel->flags != 0)) {
    return rt_cuda_launch_with_attributes(call, kernel, function, grid, parameters);
  }
  RT_DRIVER(rt_cuda, cuLaunchKernel, function, grid->blocks[0], grid->blocks[1], grid->blocks[2],
            kernel->block[0], kernel->block[1], kernel->block[2], kernel->shared_bytes,
            call->stream, parameters, NULL);
  return RT_OK;
}

// If this query fails, it returns true, and the allocation then reports the driver's error.
RT_COLD bool rt_driver_supports_pools(int device) {
  int is_supported = 1;
  rt_cuda.cuDeviceGetAttribute(&is_supported, RT_CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
                               device);
  return is_supported != 0;
}

// The default pool releases its memory at every synchronisation, so the next call must map it
// again. The library's own pools keep their memory, and the application's pool settings stay
// unchanged.
static void* rt_cuda_pools[RT_MAX_DEVICES];

RT_COLD int rt_cuda_create_pool(RtCall* call) {
  if (rt_cuda_pools[call->device] != NULL) return RT_OK;
  const RtCuMemPoolProps properties = {
      RT_CU_MEM_ALLOCATION_TYPE_PINNED, 0, RT_CU_MEM_LOCATION_TYPE_DEVICE, call->device, {0}};
  void* pool = NULL;
  uint64_t kept_bytes = UINT64_C(64) << 20;
  RT_DRIVER(rt_cuda, cuMemPoolCreate, &pool, &properties);
  RT_STORE(&rt_cuda_pools[call->device], pool);
  RT_DRIVER(rt_cuda, cuMemPoolSetAttribute, pool, RT_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            &kept_bytes);
  return RT_OK;
}

// Creating a pool would otherwise invalidate a graph capture that is under way.
RT_COLD int rt_cuda_create_pool_outside_capture(RtCall* call) {
  int mode = RT_CU_STREAM_CAPTURE_MODE_RELAXED;
  RT_DRIVER(rt_cuda, cuThreadExchangeStreamCaptureMode, &mode);
  rt_lock();
  const int status = rt_cuda_create_pool(call);
  rt_unlock();
  rt_cuda.cuThreadExchangeStreamCaptureMode(&mode);
  return status;
}

// The caller holds the lock. The driver keeps the memory until the frees in its streams have run.
RT_COLD void rt_driver_destroy_pool(int device) {
  if (rt_cuda_pools[device] == NULL || rt_cuda.cuMemPoolDestroy == NULL) return;
  rt_cuda.cuMemPoolDestroy(rt_cuda_pools[device]);
  RT_STORE(&rt_cuda_pools[device], NULL);
}

RT_INLINE int rt_driver_allocate(RtCall* call, size_t bytes, uint64_t* address) {
  if (RT_UNLIKELY(RT_LOAD(&rt_cuda_pools[call->device]) == NULL)) {
    RT_TRY(rt_cuda_create_pool_outside_capture(call));
  }
  RT_DRIVER(rt_cuda, cuMemAllocFromPoolAsync, address, bytes, RT_LOAD(&rt_cuda_pools[call->device]),
            call->stream);
  return RT_OK;
}

RT_INLINE int rt_driver_free(RtCall* call, uint64_t address) {
  RT_DRIVER(rt_cuda, cuMemFreeAsync, address, call->stream);
  return RT_OK;
}

RT_INLINE int rt_driver_fill(RtCall* call, uint64_t address, size_t count, uint32_t element_bytes,
                             uint32_t pattern) {
  if (element_bytes == 1) {
    RT_DRIVER(rt_cuda, cuMemsetD8Async, address, (unsigned char)pattern, count, call->stream);
  } else if (element_bytes == 2) {
    RT_DRIVER(rt_cuda, cuMemsetD16Async, address, (unsigned short)pattern, count, call->stream);
  } else {
    RT_DRIVER(rt_cuda, cuMemsetD32Async, address, pattern, count, call->stream);
  }
  return RT_OK;
}

RT_INLINE int rt_driver_copy(RtCall* call, uint64_t to, uint64_t from, size_t bytes) {
  RT_DRIVER(rt_cuda, cuMemcpyDtoDAsync_v2, to, from, bytes, call->stream);
  return RT_OK;
}
